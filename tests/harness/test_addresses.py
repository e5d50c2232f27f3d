"""Ethernet addresses as users type them, and free ports."""

import pytest
from pydantic import ValidationError

from nictune.harness.addresses import free_ports
from nictune.harness.nodes import Port


def port_with(mac):
    return Port(interface="p0", address="10.0.0.1", mac=mac)


@pytest.mark.parametrize("typed", ["02:AB:00:00:00:01", "02-ab-00-00-00-01", " 02:ab:00:00:00:01"])
def test_an_address_is_read_as_people_write_it(typed):
    assert port_with(typed).mac == "02:ab:00:00:00:01"


@pytest.mark.parametrize("typed", ["00:00:00:00:00:00", "01:00:5e:00:00:01", "02:00", 9783981896])
def test_what_no_port_can_have_is_refused(typed):
    with pytest.raises(ValidationError, match="unicast address in quotes"):
        port_with(typed)


def test_free_ports_differ():
    assert len(set(free_ports(500))) == 500
