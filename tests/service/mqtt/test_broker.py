import pytest

from models.errors import ElmcamError
from service.mqtt.client.broker import Broker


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
