"""A real ActiveMQ on loopback, containers on either back end, and processes to kill."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from reference_impl import Container

ACTIVEMQ = Path(os.environ.get("ACTIVEMQ_HOME", "/usr/share/activemq"))
CONFIGURATION = """<beans xmlns="http://www.springframework.org/schema/beans"
  xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="
    http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="test" useJmx="false"
          dataDirectory="{data}">
    <transportConnectors>
      <transportConnector name="stomp" uri="stomp://127.0.0.1:{port}"/>
    </transportConnectors>
  </broker>
</beans>"""
serials = itertools.count()


def wait_until(condition, seconds=60):
    """For what another process does, where no gate can reach."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


class Broker:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"stomp://127.0.0.1:{self.port}"
        text = CONFIGURATION.format(data=folder / "data", port=self.port)
        (folder / "activemq.xml").write_text(text, encoding="utf-8")

    def start(self):
        folder = self.folder
        places = {"home": ACTIVEMQ, "base": folder, "conf": folder, "data": folder / "data"}
        command = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1"]
        command += [f"-Dactivemq.{name}={path}" for name, path in places.items()]
        command += ["-jar", ACTIVEMQ / "bin/activemq.jar", "start", f"xbean:file:{folder}/activemq.xml"]
        with (folder / "broker.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
        wait_until(self._listens, 120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "broker.log").read_text(encoding="utf-8")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture(scope="session")
def broker(tmp_path_factory, unavailable):
    if not shutil.which("java") or not (ACTIVEMQ / "bin/activemq.jar").exists():
        unavailable("ActiveMQ is not installed: run `apt-get install activemq`, or set ACTIVEMQ_HOME.")
    broker = Broker(tmp_path_factory.mktemp("activemq"))
    try:
        broker.start()
        yield broker
    finally:
        broker.kill()


@pytest.fixture
def eventually():
    return wait_until


@pytest.fixture
def name():
    """A queue that no other test has used."""
    return f"jms/Queue{next(serials)}"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "app.db"


@pytest.fixture
def deploy():
    """Make containers that are closed when the test ends."""
    containers = []

    def make(*beans, **settings):
        settings = {"redelivery_delay": 0, "schema": "create table if not exists done (item)", **settings}
        containers.append(Container(*beans, **settings))
        return containers[-1]

    yield make
    for container in containers:
        container.close(drain=False)


@pytest.fixture
def spawn():
    """Start orders.py as a process of its own, which is killed when the test ends at the latest."""
    processes = []

    def start(*arguments):
        script = Path(__file__).with_name("orders.py")
        command = [sys.executable, script, *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.PIPE))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def files(tmp_path):
    def write(standard=None, vendor=None):
        texts = {tmp_path / "ejb-jar.xml": standard, tmp_path / "sun-ejb-jar.xml": vendor}
        for path, text in texts.items():
            if text is not None:
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [path for path, text in texts.items() if text is not None]

    return write
