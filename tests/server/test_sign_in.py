"""What the server makes of a viewer's sign-in."""

import urllib.request

import pytest

from tests.helpers.machine import DIRECT, Rest
from tests.helpers.sign_in import sign_in


def test_neither_the_cookie_nor_the_key_is_enough(server):
    alice = server.user("alice")
    for user in (alice, Rest(server.url, server.token)):
        headers, other = sign_in(user), sign_in(alice)
        cookie = headers["Cookie"].partition("=")[2]
        keys = ["", cookie, cookie.partition(".")[2], other["Afterword-Viewer-Key"], "é"]
        for change in ({"Cookie": ""}, *({"Afterword-Viewer-Key": key} for key in keys)):
            halved = {**headers, **change, "Sec-Fetch-Site": "same-origin"}
            for method, path in (("GET", "/v1/me"), ("GET", "/v1/stream"), ("POST", "/mcp"), ("GET", "/metrics")):
                assert user.send(method, path, headers=halved)[0] == 401
            user.send("POST", "/sign-out", {}, halved)
        assert user.send("GET", "/v1/me", headers=headers)[0] == 200


@pytest.mark.contract
@pytest.mark.parametrize("is_owner", [True, False])
def test_signing_out_ends_that_sign_in_and_its_stream_for_good(server, is_owner):
    user = Rest(server.url, server.token) if is_owner else server.user("alice")
    ended, kept = sign_in(user), sign_in(user)
    stream = DIRECT.open(urllib.request.Request(f"{server.url}/v1/stream", headers=ended), timeout=30)

    assert [user.send("POST", "/sign-out", {}, ended)[0] for _ in range(2)] == [200, 200]
    server.remember("The narwhal came later.", project="shop")

    assert b"narwhal" not in stream.read()
    server.stop(), server.store.reindex(), server.start()
    assert [user.send("GET", "/v1/me", headers=each)[0] for each in (ended, kept)] == [401, 200]
