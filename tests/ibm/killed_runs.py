"""A script that submits a run for each moment given, kills it there with SIGKILL, then ends it."""

import itertools
import os
import signal
import sys
from functools import partial

import ibm_mock

from qcompile.backends.ibm import backend  # noqa: F401 - imported once, for all the children
from qcompile.runner import submit as run

SETTINGS = {
    "data.source": "iris",
    "model.modules": [2, 1],
    "train.epochs": 2,
    "train.readout": "softmax",
    "run.backend": "ibm:manila",
    "run.shots": 20,
    "run.rows_per_job": 50,
}


def die_at(moment):
    """The moments are just before each file is opened or takes its name, and each request."""
    moments = itertools.count()

    def hook(event, arguments):
        ours = event in ("open", "os.rename") and str(arguments[0]).endswith(".partial")
        if (ours or event == "socket.connect") and next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def in_child(work):
    """Do the work in a forked process, and return its exit code."""
    child = os.fork()
    if not child:
        work()
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def submit(moment):
    assert run.submit(None, SETTINGS | {"run.repeat": moment}, budget=20).state == "done"


def submit_and_die(moment):
    die_at(moment)
    submit(moment)


def main(port, *moments):
    ibm_mock.only_reach(port)
    ibm_mock.speed_up()
    for moment in moments:
        killed = in_child(partial(submit_and_die, moment))
        resumed = in_child(partial(submit, moment))
        print(killed, resumed, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
