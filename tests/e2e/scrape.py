"""Reads what `gtraced --metrics` serves."""

import contextlib
import http.client


def request(port, method, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as link:
        link.request(method, path)
        response = link.getresponse()
        return response.status, response.read()


def page(port):
    status, text = request(port, "GET", "/metrics")
    assert status == 200
    return text


def scrape(port):
    samples = [line.rpartition(" ") for line in page(port).decode().splitlines() if line[0] != "#"]
    return {name: float(value) for name, _, value in samples}
