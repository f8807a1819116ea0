"""Run the Java probe on real EJB servers and write what it sees to recordings/.

    python tests/servers/record.py [payara] [wildfly]

Needs a JDK (17 or later) and Maven, which fetches the servers. Each server runs from a temporary folder,
twice: with its default pool, and with a small pool that shows in which order it grows and queues.
"""

import csv
import json
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import xml.etree.ElementTree as ET
import zipfile
from contextlib import contextmanager
from datetime import date
from pathlib import Path

HERE = Path(__file__).parent
API = "jakarta.platform:jakarta.jakartaee-api:10.0.0:jar"
EXPERIMENTS = (
    "pool",
    "cancel_queued",
    "cancel_running",
    "exceptions",
    "self_call",
    "singleton",
    "rollback",
    "threads",
)
JOBS = 400
MEAN_LENGTH = 4.0  # seconds: long, so that a few milliseconds of scheduling hardly count
BOOT_LIMIT = 300  # seconds


def payara(download, home, war, port, pool):
    """Payara Micro as shipped joins a cluster by multicast, phones home, and listens on every interface.

    So does its database, through AUTO_SERVER. All of that is switched off here.
    """
    with zipfile.ZipFile(download) as jar:
        domain = ET.fromstring(jar.read("MICRO-INF/domain/domain.xml"))
    domain.find(".//hazelcast-config-specific-configuration").set("enabled", "false")
    domain.find(".//phone-home-runtime-configuration").set("enabled", "false")
    domain.find(".//jdbc-connection-pool/property").set("value", "jdbc:h2:mem:probe;DB_CLOSE_DELAY=-1")
    for listener in domain.iter("network-listener"):
        listener.set("address", "127.0.0.1")
    names = {
        "size": "thread-core-pool-size",
        "max_size": "thread-max-pool-size",
        "queue": "thread-queue-capacity",
    }
    for key, value in pool.items():
        ET.SubElement(domain.find(".//ejb-container"), "property", name=names[key], value=str(value))
    ET.ElementTree(domain).write(home / "domain.xml")
    return [
        *("-jar", download, "--nohazelcast", "--disablephonehome", "--port", port),
        *("--domainconfig", home / "domain.xml", "--deploy", war),
    ]


def wildfly(download, home, war, port, pool):
    """WildFly's standalone.xml has no cluster, no discovery provider, and binds to loopback as shipped."""
    with zipfile.ZipFile(download) as archive:
        archive.extractall(home)
    (root,) = home.glob("wildfly-*")
    shutil.copy(war, root / "standalone/deployments")
    if pool:
        settings = root / "standalone/configuration/standalone.xml"
        small = f'<max-threads count="{pool["max_size"]}"/><core-threads count="{pool["size"]}"/>'
        before, _, after = settings.read_text("utf-8").partition('<subsystem xmlns="urn:jboss:domain:ejb3')
        settings.write_text(before + _ + after.replace('<max-threads count="10"/>', small, 1), "utf-8")
    return [
        *("-Djava.net.preferIPv4Stack=true", "-jar", root / "jboss-modules.jar", "-mp", root / "modules"),
        *("org.jboss.as.standalone", f"-Djboss.home.dir={root}", f"-Djboss.http.port={port}"),
        *("-Djboss.https.port=0", "-Djboss.management.http.port=0", "-b=127.0.0.1", "-bmanagement=127.0.0.1"),
    ]


# name: (Maven coordinates, what gives its command line, the small pool)
SERVERS = {
    "payara": (
        "fish.payara.extras:payara-micro:6.2025.10:jar",
        payara,
        {"size": 2, "max_size": 4, "queue": 2},
    ),
    "wildfly": ("org.wildfly:wildfly-dist:39.0.1.Final:zip", wildfly, {"size": 2, "max_size": 4}),
}


def tool(name):
    return shutil.which(name) or sys.exit(f"There is no {name} on the PATH. Install a JDK and Maven.")


def fetch(artifact, folder):
    copy = ["dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
    subprocess.run([tool("mvn"), "--quiet", "--batch-mode", *copy], check=True, cwd=folder)
    _, name, version, suffix = artifact.split(":")
    return folder / f"{name}-{version}.{suffix}"


def build_probe(folder):
    sources = sorted((HERE / "probe").glob("*.java"))
    options = ["--release", "17", "-cp", fetch(API, folder), "-d", folder / "war/WEB-INF/classes"]
    subprocess.run([tool("javac"), *options, *sources], check=True)
    return Path(shutil.make_archive(folder / "probe", "zip", folder / "war")).rename(folder / "probe.war")


@contextmanager
def running(command_line, download, war, pool):
    """Start a server with the probe in it, and give a function that runs one experiment."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(experiment, data=None):
        url = f"http://127.0.0.1:{port}/probe/{experiment}"
        request = urllib.request.Request(url, json.dumps(data).encode(), {"Content-Type": "application/json"})
        with direct.open(request, timeout=600) as reply:
            return json.load(reply)

    home = Path(tempfile.mkdtemp(dir=war.parent))
    arguments = [f"-Djava.io.tmpdir={home}", *command_line(download, home, war, port, pool)]
    with (home / "log").open("wb") as log:
        server = subprocess.Popen([tool("java"), *map(str, arguments)], stdout=log, stderr=log, cwd=home)
    try:
        give_up = time.monotonic() + BOOT_LIMIT
        while True:
            try:
                ask("version")
                break
            except OSError:
                if server.poll() is not None or time.monotonic() > give_up:
                    raise
                time.sleep(1)
        yield ask
    except Exception:
        print((home / "log").read_text("utf-8", "replace")[-20_000:], file=sys.stderr)
        raise
    finally:
        server.kill()  # it holds nothing worth a clean stop
        server.wait()


def plan(width):
    """[when to call, length] in ms. Load swings between 1.6 and 0.5 times the pool, so queues come and go."""
    draw = random.Random(1)
    now, jobs = 0.0, []
    for job in range(JOBS):
        load = 0.5 if job // 50 % 2 else 1.6
        now += draw.expovariate(load * width / MEAN_LENGTH)
        jobs.append([round(now * 1000), round(draw.uniform(0.25, 1.75) * MEAN_LENGTH * 1000)])
    return jobs


def record(name, war):
    artifact, command_line, small_pool = SERVERS[name]
    download = fetch(artifact, war.parent)
    seen = {"artifact": artifact, "recorded": date.today().isoformat()}
    with running(command_line, download, war, {}) as ask:
        for experiment in ["version", *EXPERIMENTS]:
            seen[experiment] = ask(experiment)
            print(name, experiment, seen[experiment], flush=True)
        jobs = plan(seen["pool"]["width"])
        print(name, f"runs {JOBS} jobs, for about {jobs[-1][0] // 1000} s", flush=True)
        times = ask("timeline", jobs)
    with running(command_line, download, war, small_pool) as ask:
        seen["small_pool"] = {"settings": small_pool, "calls": ask("admission")}
        print(name, "small_pool", seen["small_pool"], flush=True)

    stem = HERE / "recordings" / name
    stem.with_suffix(".json").write_text(json.dumps(seen, indent=2, sort_keys=True) + "\n", "utf-8")
    with stem.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["length", "submitted", "started", "finished"])
        for (_, length), measured in zip(jobs, times, strict=True):
            table.writerow(f"{ms / 1000:.4f}" for ms in [length, *measured])


if __name__ == "__main__":
    names = sys.argv[1:] or list(SERVERS)
    if not set(names) <= set(SERVERS):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        probe = build_probe(Path(scratch))
        for name in names:
            record(name, probe)
