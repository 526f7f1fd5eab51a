"""Two hosts on a link so slow that one batch takes longer than any silence is allowed to."""

import subprocess

from conftest import background, serve, start_redis  # noqa: F401
from network import namespaces_or_skip
from test_hosts import Hosts


def test_a_batch_that_is_slow_to_arrive_is_no_break(
    background, serve, start_redis, tmp_path  # noqa: F811
):
    with namespaces_or_skip() as namespaces:
        addresses = {name: f"{namespaces.add(name)}:7400" for name in ("centre", "edge")}
        with namespaces.inside("edge"):
            hosts = Hosts(serve, background, tmp_path, start_redis())
            hosts.addresses = addresses
            hosts.redis.add("".join(
                f'{{"id":"{number:0100}","lon":1,"lat":2}}\n' for number in range(4000)))
            subprocess.run("tc qdisc add dev wire root tbf rate 500kbit burst 8kb latency 300ms",
                           shell=True, check=True)
            hosts.start("edge", tasks=1)
        with namespaces.inside("centre"):
            hosts.start("centre", tasks=1)
            hosts.centre.wait_for(received=4000, restarts=0)
            hosts.stop()
