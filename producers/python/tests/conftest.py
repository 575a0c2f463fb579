import os

import pytest
from model import Model
from servers import System, free_port, running, serve
from world import World


@pytest.fixture(scope="session")
def system(tmp_path_factory):
    program, home = os.environ.get("PROGRAM_UNDER_TEST"), tmp_path_factory.mktemp("system")
    assert program, "run .ci/python, which builds chainwatch and cuts the tests off from the network"
    address = f"127.0.0.1:{free_port()}"
    (home / "config.yaml").write_text("store: {flush: 50ms}")
    command = [program, "up", f"--data={home / 'data'}", f"--listen={address}", f"--config={home / 'config.yaml'}"]
    with running(command, f"http://{address}/healthz", home / "log"):
        yield System(program, home / "data", "http://" + address)


@pytest.fixture(scope="session")
def scripted():
    model = Model()
    with serve(model.answer) as url:
        yield model, url


@pytest.fixture
def world(scripted):
    received = []

    def drop(request, body):
        received.append(body.decode())
        return 200, {}, b""

    with serve(drop) as url:
        yield World(*scripted, url, received)
    scripted[0].fixed_call_id = None
