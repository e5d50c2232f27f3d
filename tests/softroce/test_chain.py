"""Chain replication on real verbs, with the DOCA double as A2's engine."""

from guests import guest_testbed, run_in_guest, shell, with_doca_double

from nictune.harness.case_studies.replicate import Chain, mix_settings, result_of


def test_all_three_alternatives_give_two_backups_the_original(guest):
    testbed = with_doca_double(guest_testbed(guest, clients=2))
    shell(guest, "seq 30000 >/run/chained")
    # More chunks than slots.
    settings = mix_settings({"a1": 1, "a2": 1, "a3": 1}) | {"chunk_bytes.soc-host.dma_read": 1100}
    tasks = [
        Chain(compress=compress).task(
            testbed, 1, settings=settings, input="/run/chained", output=f"/run/chained-{compress}"
        )
        for compress in (False, True)
    ]
    outcomes = run_in_guest(guest, testbed, "replicate", tasks, "tests/nictune-replicate-doca")
    plain, deflated = map(result_of, outcomes)
    assert min(*plain.shares.values(), *deflated.shares.values()) > 0.3
    assert deflated.saved_share > 0.2 > plain.saved_share
    digests = shell(guest, "md5sum /run/chained* | cut -c 1-32").split()
    assert digests == digests[:1] * 5
