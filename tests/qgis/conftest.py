"""QGIS with no display, and with a profile of its own."""

import os
import pathlib
import socket

import pytest
from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsSettings

import sites
from services import CLIENT_ENVIRONMENT


@pytest.fixture(scope="session", autouse=True)
def application(tmp_path_factory):
    """Every address but loopback is sent to a proxy of ours, which refuses all connections."""
    home = str(tmp_path_factory.mktemp("home"))
    os.environ.update(CLIENT_ENVIRONMENT, QT_QPA_PLATFORM="offscreen", HOME=home,
                      XDG_RUNTIME_DIR=home, QGIS_CUSTOM_CONFIG_PATH=home)
    application = QgsApplication([], False)
    application.initQgis()
    with socket.socket() as refuser:
        refuser.bind(("127.0.0.1", 0))
        proxy = {"proxyEnabled": True, "proxyType": "HttpProxy", "proxyHost": "127.0.0.1",
                 "proxyPort": refuser.getsockname()[1], "noProxyUrls": ["http://127.0.0.1:"]}
        for name, value in proxy.items():
            QgsSettings().setValue(f"proxy/{name}", value)
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
        # pytest shows these with a failure.
        application.messageLog().messageReceived.connect(lambda text, tag, _: print(tag, text))
        yield application
    application.exitQgis()


@pytest.fixture(scope="session", params=["small", "real"])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "small":
        yield from sites.small(folder)
    elif samples := os.environ.get("UPDRAFT_SAMPLES"):
        yield from sites.real(folder, pathlib.Path(samples))
    else:
        pytest.skip("UPDRAFT_SAMPLES is not set")
