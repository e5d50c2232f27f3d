"""The card encrypts for a program on its host, such as encrypt_threads.c."""

from encrypt_elements import check, encrypt, flow

from nictune.flow import NIC

flow.from_app >> check
check.broken >> flow.to_app
encrypt >> flow.to_app

flow.segment(NIC, check, cores=4)
