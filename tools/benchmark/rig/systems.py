"""The systems under test, all in stereo. End A sends to the relay, and end B listens behind it."""

import shlex
import sys
from typing import NamedTuple

JAMULUS_INI = """<client>
 <enablefeedbackdetection>0</enablefeedbackdetection>
 <prefsndcrdbufidx>1</prefsndcrdbufidx>
 <autojitbuf>1</autojitbuf>
 <enableopussmall>1</enableopussmall>
 <audiochannels>2</audiochannels>
 <audioquality>2</audioquality>
</client>
"""
"""Its smallest buffers and its best quality."""


class System(NamedTuple):
    commands: list[str]  # started in this order
    send: str  # patterns for A's JACK ports, and for B's
    receive: str


def _jacktrip(program: str, options: str = "") -> System:
    common = f"{program} -n 2 -D --udprt {options}"
    ends = [f"{common} -s -J B -B 5001", f"{common} -c 127.0.0.1 -J A -B 4999 -P 5000"]
    return System(ends, "^A:send", "^B:receive")


_RTVQ = f"{shlex.quote(sys.executable)} -m rtvq"
_JAMULUS = "Jamulus -n -j -i jamulus.ini --clientname"
SYSTEMS = {
    "rtvq": System(
        [
            f"{_RTVQ} host --bind 127.0.0.1 --port 5001 --name B --channels 2 --json",
            f"{_RTVQ} join 127.0.0.1:5000 --name A --channels 2",
        ],
        "^A:in",
        "^B:out",
    ),
    "Jamulus": System(  # its server stands beside B, so that only A's way is impaired
        [
            "Jamulus -s -n -F -p 5001",
            f"{_JAMULUS} B -c 127.0.0.1:5001",
            f"{_JAMULUS} A -c 127.0.0.1:5000",
        ],
        " A:input",
        " B:output",
    ),
    "JackTrip 1": _jacktrip("jacktrip"),
    "JackTrip 2": _jacktrip("jacktrip2", "--bufstrategy 3 -q auto"),  # if it has this name
}
