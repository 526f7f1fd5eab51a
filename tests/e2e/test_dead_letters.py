"""The rejected records that a run keeps."""

import json

from recovery import NEVER_AGAIN, files_in, in_parallel

pytest_plugins = ["recovery_fixtures"]


def letters_of(server):
    return [json.loads(line) for line in server.get("/api/rejected").splitlines()]


def test_dead_letters_give_the_place_and_reason_once(serve_queue, redis_server, data):
    flags = ["--data", data, *NEVER_AGAIN]
    server = serve_queue(*flags, "--parallelism", 1)
    server.wait_for(checkpoints=1)
    records = ['{"lon":1,"lat":91}', "not JSON", "not JSON", "x" * 5000]
    ids = [redis_server.add(record) for record in records]
    server.wait_for(rejected=4)
    server.crash("redis.0")
    server.kill()
    server = serve_queue(*flags, *in_parallel(2))
    server.wait_for(rejected=4, healthy=True)

    letters = letters_of(server)
    assert [each["place"] for each in letters] == [f"{redis_server.url}: entry {id}" for id in ids]
    assert [each["reason"] for each in letters] == ["bad_position", *["malformed"] * 3]
    assert [each["record"] for each in letters] == [record[:4096] for record in records]
    assert '"91"' in letters[0]["cause"]
    on_disk = "".join(path.read_text() for path in sorted(data.glob("rejected/*.jsonl")))
    assert on_disk == server.get("/api/rejected")


def test_only_the_newest_dead_letters_are_kept(serve_queue, redis_server, data):
    for first in range(0, 30_000, 1000):
        redis_server.add("".join(f'{{"n":{n}}}\n' for n in range(first, first + 1000)))
    server = serve_queue("--data", data, "--parallelism", 1)
    server.wait_for(rejected=30_000)
    numbers = [json.loads(letter["record"])["n"] for letter in letters_of(server)]
    assert numbers == list(range(numbers[0], 30_000))
    assert 1 <= sum(map(len, files_in(data / "rejected").values())) / 2**20 <= 2.25
    assert len(server.log().splitlines()) < 200


def test_a_flood_is_counted_in_full_and_hides_no_other_reason(serve):
    server = serve("serve", "--max-targets", 1, "--no-history")
    bad = '{"lon":1,"lat":91}\n'
    answer = json.loads(server.request("/api/reports", (bad + "x\n" * 300_000 + bad).encode())[2])
    assert (answer["rejected"], len(answer["errors"])) == (300_002, 10)
    server.wait_for(rejected=300_002)
    assert letters_of(server)[-1]["place"] == "POST 1, line 300002"

    server.request("/api/reports", b"lon,lat\n" + b"1,2\n" * 300_000)
    assert server.wait_for(received=600_002, accepted=1)["reasons"] == {
        "bad_position": 2, "malformed": 300_000, "too_many_targets": 299_999}


def test_the_newest_letters_of_one_reason(serve, tmp_path):
    path = tmp_path / "reports.csv"
    path.write_text("lon,lat\n1,91\n1,92\n1,93\n1,\n1,2\n")
    server = serve("serve", path)
    server.wait_until(lambda _: len(letters_of(server)) == 4)
    lines = server.get("/api/rejected?reason=bad_position&limit=2").splitlines()
    assert [json.loads(line)["record"].strip() for line in lines] == ["1,92", "1,93"]
    assert server.request("/api/rejected?reason=nope")[0] == 400
