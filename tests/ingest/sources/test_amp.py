from tests.support.transcripts import (
    FOLDER,
    START_MS,
    amp_reply,
    amp_thread,
    at,
    jsonl,
    read,
    read_laptop,
    stamp,
    write_files,
)


def test_a_thread_is_found_with_its_repository_and_its_debug_block_is_not_counted(tmp_path):
    reply = amp_reply(cacheReadInputTokens=50, cacheCreationInputTokens=20, totalInputTokens=1070)
    thread = amp_thread(reply) | {"~debug": {"lastInferenceUsage": reply["usage"]}}
    write_files(tmp_path, {".local/share/amp/threads/T-1.json": thread})
    result = read_laptop(tmp_path)
    assert (result.counts, result.only.provider, result.only.branch) == ([(1000, 50, 20, 0, 100)], "anthropic", "main")
    assert (result.sessions["T-1"].folder, result.sessions["T-1"].remote) == (FOLDER, "git.example.com/acme/shop")


def test_an_older_thread_takes_models_and_times_from_its_ledger_or_its_prompt():
    prompt = {"role": "user", "messageId": 2, "meta": {"sentAt": START_MS + 20_000}}
    first, second = (amp_reply(number, model=None, timestamp=None) for number in (1, 3))
    event = {"toMessageId": 1, "model": "gpt-5", "timestamp": stamp(9), "tokens": {"input": 1000, "output": 100}}
    result = read(jsonl(amp_thread(first, prompt, second, usageLedger={"events": [event]})))
    assert [(r.model, r.occurred_at) for r in result.requests] == [("gpt-5", at(9)), ("unknown", at(20))]


def test_a_forked_threads_copies_are_counted_once():
    fork = amp_thread(amp_reply(1), amp_reply(9), id="T-0", created=START_MS + 5000)
    assert [r.session for r in read(jsonl(fork), jsonl(amp_thread(amp_reply(1)))).requests] == ["T-1", "T-0"]
