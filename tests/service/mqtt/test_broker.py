import socket
import subprocess

import pytest

from models.errors import ElmcamError
from service.mqtt.client.broker import Broker
from tests.support.network_cameras import HttpCamera


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("mqtt://hub", Broker("hub", 1883)),
        ("mqtts://hub/", Broker("hub", 8883, tls=True)),
        ("mqtt://[::1]:99", Broker("::1", 99)),
        ("mqtt://a%40b:p%2Fw@hub", Broker("hub", username="a@b", password="p/w")),
    ],
)
def test_reads_addresses(url, expected):
    assert Broker.parse(url) == expected


def test_keywords_win_and_the_password_is_never_shown():
    broker = Broker.parse("mqtt://me:old@[::1]", password="hunter2")
    assert broker.password == "hunter2"
    assert str(broker) == "mqtt://[::1]:1883"
    assert "hunter2" not in repr(broker)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "hub:1883",
        "http://me:hunter2@hub",
        "mqtt://",
        "mqtt://hub:0",
        "mqtt://hub:99999",
        "mqtt://a..b",
        "mqtt://me:hunter2/x@hub",
        "mqtt://me:12#hunter2@hub",
        "mqtt://:hunter2@hub",
    ],
)
def test_refuses_bad_addresses_without_repeating_them(url):
    with pytest.raises(ElmcamError) as caught:
        Broker.parse(url)
    assert "hunter2" not in str(caught.value)


def test_names_a_certificate_that_cannot_be_used(tmp_path):
    with pytest.raises(ElmcamError, match=r"absent\.pem"):
        Broker.parse("mqtts://hub", ca_file=tmp_path / "absent.pem")
    with pytest.raises(ElmcamError, match="mqtts://"):
        Broker.parse("mqtt://hub", ca_file=tmp_path / "absent.pem")


def test_trusts_a_home_made_authority_that_states_no_key_usage(tmp_path):
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    for command in (
        f"req -x509 {key} -subj /CN=home -keyout ca.key -out ca.crt",
        f"req {key} -subj /CN=hub -keyout hub.key -out hub.csr",
        "x509 -req -in hub.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out hub.crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    context = Broker.parse("mqtts://hub", ca_file=tmp_path / "ca.crt").tls_context()
    with (
        HttpCamera(certificate=(tmp_path / "hub.crt", tmp_path / "hub.key")) as server,
        socket.create_connection(("127.0.0.1", server.port)) as plain,
        context.wrap_socket(plain, server_hostname="hub") as secure,
    ):
        assert secure.getpeercert()["issuer"] == ((("commonName", "home"),),)
