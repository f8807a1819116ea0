"""Descriptor files as input: those that cannot be read, and what the command says of the rest."""

import json
import socket

import pytest

from reference_impl.descriptors import DescriptorError, read_descriptors
from reference_impl.examples import DESCRIPTORS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not well-formed XML: no element found"),
        ("\n\n<ejb-jar>\n<a></ejb-jar>", "mismatched tag, at line 4"),
        ("<web-app/>", "its root is <web-app>"),
        ('<?xml version="1.0" encoding="Klingon"?><ejb-jar/>', "Save it as UTF-8"),
        ('<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><ejb-jar>&b;</ejb-jar>', "declares an entity"),
        ('<!DOCTYPE a [<!ENTITY a SYSTEM "sun-ejb-jar.xml">]><ejb-jar>&a;</ejb-jar>', "declares an entity"),
        pytest.param("<ejb-jar>" + " " * 5_000_000 + "</ejb-jar>", "larger than 5,000,000 bytes", id="large"),
    ],
)
def test_a_file_that_cannot_be_read_is_bad_input(beanlab, files, text, message):
    result = beanlab("descriptors", *files(text))
    assert (result.status, result.out) == (2, "")
    assert "ejb-jar.xml" in result.err and message in result.err


def test_a_missing_file_is_named(deploy):
    with pytest.raises(DescriptorError, match=r"nowhere\.xml: No such file"):
        deploy(descriptors="nowhere.xml")


def test_no_dtd_is_fetched(files):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/ejb-jar.dtd"
        assert read_descriptors(files(f'<!DOCTYPE ejb-jar SYSTEM "{url}"><ejb-jar/>')).beans == {}
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_command_shows_both_files_or_either_alone(beanlab):
    both = beanlab("descriptors", *DESCRIPTORS, "--check")
    assert both.status == 0
    assert "jms/AsynchSupportConnectionFactory -> jms/OpossumQueueConnectionFactory" in both.out
    assert "listens on   jms/OpossumQueue" in both.out
    standard, vendor = (beanlab("descriptors", path) for path in DESCRIPTORS)
    assert (standard.status, vendor.status) == (0, 0)
    assert "jms/AsynchSupportQueue -> UNBOUND" in standard.out
    assert "jms/AsynchSupportQueue -> jms/OpossumQueue" in vendor.out
    checked = beanlab("descriptors", DESCRIPTORS[0], "--check", "--json")
    assert checked.status == 1
    assert [it["name"] for it in json.loads(checked.out)["unbound"]] == [
        "jms/AsynchSupportConnectionFactory",
        "jms/AsynchSupportQueue",
    ]
