from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.ledger.merge import merge, merge_facts
from ingest.records import Billing, Channel, Counted, Observation, SessionFacts
from tests.support.transcripts import at, counts

LOG, SPAN = Channel.OTLP_LOG, Channel.OTLP_SPAN


def seen(key, channel=Channel.TRANSCRIPT, second=0, **fields):
    usual = {"agent": "claude-code", "provider": "anthropic", "model": "m", "input": 10, "output": 5}
    return Observation(keys=tuple(key.split()), channel=channel, occurred_at=at(second), **usual | fields)


def one(*observations):
    (merged,) = merge(observations)
    return merged.request


def groups(*observations):
    return sorted(" ".join(merged.request.keys) for merged in merge(observations))


def test_a_view_with_two_keys_links_the_views_that_have_one():
    assert groups(seen("a"), seen("b", LOG), seen("a b", SPAN), seen("c")) == ["a b", "c"]


def test_two_equal_calls_stay_two_and_pair_by_time():
    views = [
        seen(key, channel, second, joins=("j",))
        for key, channel, second in [
            ("t1", Channel.TRANSCRIPT, 0),
            ("t2", Channel.TRANSCRIPT, 60),
            ("l1", LOG, 61),
            ("l2", LOG, 1),
        ]
    ]
    assert groups(*views) == ["l1 t2", "l2 t1"]
    assert groups(*views[:3]) == ["l1 t2", "t1"]
    assert groups(*views[:2]) == ["t1", "t2"]


def test_many_equal_calls_pair_even_when_the_clocks_disagree():
    rows = [seen(f"t{n}", second=n, joins=("j",)) for n in range(500)]
    logs = [seen(f"l{n}", LOG, 10_000 + n, joins=("j",)) for n in range(500)]
    assert [len(merged.observations) for merged in merge(rows + logs)] == [2] * 500


def test_equal_counts_do_not_join_calls_with_different_request_ids():
    row = seen("response:1", joins=("request:1", "j"))
    assert len(merge([row, seen("request:2", LOG, joins=("j",))])) == 2
    assert len(merge([row, seen("request:1", LOG)])) == 1


def test_a_replay_under_another_request_id_does_not_swallow_that_request():
    rows = seen("response:1", joins=("request:1",)), seen("response:1", second=9, joins=("request:2",))
    assert groups(*rows, seen("request:1", LOG), seen("request:2", LOG, 9)) == ["request:1 response:1", "request:2"]


def test_a_final_count_beats_a_partial_one_which_still_gives_its_price_inputs():
    row = seen("a", output=2, counted=Counted.PARTIAL, cache_write=10, cache_write_long=20, geo="us")
    request = one(row, seen("a", LOG, output=113, cache_write=30))
    assert (counts(request), request.counted, request.geo) == ((10, 0, 10, 20, 113), Counted.PROVIDER, "us")


def test_a_lower_bound_above_a_final_count_shows_that_it_was_not_final():
    request = one(seen("a", output=6), seen("a", LOG, output=40, counted=Counted.PARTIAL))
    assert (request.output, request.counted) == (40, Counted.PARTIAL)


def test_views_that_divide_a_prompt_differently_do_not_add_to_it():
    coarse = seen("a", SPAN, instrument="x", input=100), seen("a", LOG, input=100, counted=Counted.NO_CACHE_SPLIT)
    assert counts(one(*coarse, seen("a", SPAN, instrument="y", input=30, cache_write=70))) == (30, 0, 70, 0, 5)


def test_the_trusted_span_beats_its_twin():
    twins = (
        seen("a", SPAN, instrument="sdk", trust=1, output=115, joins=("j",)),
        seen("b", SPAN, output=118, joins=("j",)),
    )
    assert one(*twins).output == 115


def test_the_original_gives_the_session_the_time_and_the_sign_in():
    copy = seen("a", second=0, session="fork", copied=True, file_evidence=Billing.METERED)
    request = one(copy, seen("a", second=5, session="parent", file_evidence=Billing.SUBSCRIPTION))
    assert (request.session, request.occurred_at, request.file_evidence) == ("parent", at(5), Billing.SUBSCRIPTION)


def test_a_named_cloud_beats_an_assumed_maker_and_a_charge_beats_an_estimate():
    charged = seen("a", LOG, provider="bedrock", model="us.m", client_usd=Decimal(1), client_usd_is_exact=True)
    request = one(seen("a", client_usd=Decimal(2)), charged)
    assert (request.provider, request.model, request.client_usd) == ("bedrock", "us.m", 1)


times = st.integers(0, 3).map(at)
words = st.sampled_from(["", "x", "y"])
names = st.sampled_from(["response:1", "response:2", "request:1", "a", "b", "c", "d", "e"])
observations = st.builds(
    Observation,
    keys=st.lists(names, min_size=1, max_size=2).map(tuple),
    joins=st.lists(st.sampled_from(["j", "k", "request:1"]), max_size=2).map(tuple),
    channel=st.sampled_from([Channel.TRANSCRIPT, LOG, SPAN]),
    agent=st.just("app"),
    occurred_at=times,
    counted=st.sampled_from(Counted),
    declared=st.sampled_from(Billing),
    copied=st.booleans(),
    **dict.fromkeys(["provider", "model", "session", "tier", "instrument"], words),
    **dict.fromkeys(["input", "cache_read", "cache_write", "cache_write_long", "output", "trust"], st.integers(0, 2)),
)


@settings(max_examples=150)
@given(st.lists(observations, max_size=8), st.randoms(use_true_random=False))
def test_order_and_repetition_change_nothing_and_no_view_is_lost(views, chance):
    again = views + views[::2]
    chance.shuffle(again)
    merged = merge(views)
    assert {each.key: each for each in merge(again)} == {each.key: each for each in merged}
    assert len({each.key for each in merged}) == len(merged)
    assert sorted(id(view) for each in merged for view in each.observations) == sorted(map(id, dict.fromkeys(views)))


@settings(max_examples=100)
@given(st.lists(observations, max_size=8))
def test_an_unrelated_view_changes_no_other_request(views):
    stranger = seen("elsewhere", Channel.API)
    assert {each for each in merge([*views, stranger]) if each.key != "elsewhere"} == set(merge(views))


facts = st.builds(
    SessionFacts,
    agent=st.just("pi"),
    key=st.just("s"),
    client_version=st.sampled_from(["", "2.9", "2.10"]),
    sign_ins=st.sampled_from([(), (Billing.METERED,), (Billing.SUBSCRIPTION,)]),
    **dict.fromkeys(["first_at", "last_at", "folder_at"], st.none() | times),
    **dict.fromkeys(["folder", "remote", "project", "forked_from"], words),
)


@settings(max_examples=150)
@given(facts, facts, facts)
def test_facts_merge_alike_in_any_order(a, b, c):
    assert merge_facts(a, a) == a
    assert merge_facts(a, b) == merge_facts(b, a)
    assert merge_facts(merge_facts(a, b), c) == merge_facts(a, merge_facts(b, c))


def test_the_earliest_folder_wins_and_takes_no_other_folders_remote():
    first = SessionFacts("pi", "s", folder="/a", folder_at=at(0), client_version="2.9")
    later = SessionFacts("pi", "s", folder="/b", folder_at=at(1), remote="example.com/b", client_version="2.10")
    merged = merge_facts(later, first)
    assert (merged.folder, merged.remote, merged.client_version) == ("/a", "", "2.10")
