"""What only a later release knows, sent to a relay and a controller. The test plays that release, with real keys."""

import socket
import ssl
import subprocess

import pytest
from harness import NOBODY, PATIENCE
from hosts import needs_hosts
from wire import HEADER, Line, frame, kind_of, message_class, record_class

pytestmark = needs_hosts

UNKNOWN_REQUEST, NEWER_RELEASE_NEEDED = 3, 5
# An empty message in field 1999.
UNKNOWN = HEADER.pack(1, 3) + b"\xfa\x7c\x00"
ED25519_PKCS8 = bytes.fromhex("302e020100300506032b657004220420")


def context_with_key_of(host, protocol):
    secret = record_class("Membership").FromString((host.state / "membership").read_bytes()).secret_key
    key, certificate = host.folder / "key.pem", host.folder / "certificate.pem"
    subprocess.run(["openssl", "pkey", "-inform", "DER", "-out", key], input=ED25519_PKCS8 + secret, check=True)
    subprocess.run(["openssl", "req", "-x509", "-subj", "/CN=test", "-key", key, "-out", certificate], check=True)
    context = ssl.SSLContext(protocol)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(certificate, key)
    return context


class Peer:
    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        self.connection, self.reader = connection, connection.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.connection.close()

    def put(self, data):
        self.connection.sendall(data)

    def next(self, *kinds):
        """The next message of one of those kinds."""
        while True:
            header = self.reader.read(HEADER.size)
            assert header, "the connection was closed"
            message = message_class().FromString(self.reader.read(HEADER.unpack(header)[1]))
            if kind_of(message) in kinds:
                return message


def check_named(answer):
    assert answer.failure.code == NEWER_RELEASE_NEEDED and '"teleport"' in answer.failure.hint


def call_as(host, other, port):
    return Peer(context_with_key_of(host, ssl.PROTOCOL_TLS_CLIENT).wrap_socket(host.connect(other, port)))


def test_the_controller_keeps_a_later_relay(lab):
    login = lab.up(nodes=0)["login"]
    with call_as(login, lab["head"], 6817) as controller:
        controller.put(frame(hello={}))
        controller.next("terms")
        controller.put(UNKNOWN)
        assert controller.next("failure").failure.code == UNKNOWN_REQUEST
        controller.put(frame(ping={}, needs=["teleport"]))
        check_named(controller.next("failure", "ping"))
        controller.put(frame(carried={"stream": 1, "opens": {"uid": NOBODY}}, needs=["teleport"]))
        check_named(message_class().FromString(controller.next("carried").carried.data[HEADER.size:]))
        assert controller.next("carried").carried.closes
        controller.put(frame(failure={"text": "no", "code": NEWER_RELEASE_NEEDED}) + frame(ping={}))
        assert kind_of(controller.next("failure", "ping")) == "ping"


def test_a_hello_that_needs_more_is_refused_by_name(lab):
    login = lab.up(nodes=0)["login"]
    with call_as(login, lab["head"], 6817) as controller:
        controller.put(frame(hello={}, needs=["teleport"]))
        check_named(controller.next("failure", "terms"))


@pytest.fixture
def relay(lab):
    """The login machine's relay, which has just said hello to the test in its controller's place."""
    head = lab.up(nodes=0)["head"]
    context = context_with_key_of(head, ssl.PROTOCOL_TLS_SERVER)
    head.run("berth", "down", "--keep-jobs")
    with head.space.new_socket() as port:
        port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port.bind((head.address, 6817))
        port.listen()
        port.settimeout(PATIENCE)
        connection, _ = port.accept()
    with Peer(context.wrap_socket(connection, server_side=True)) as peer:
        peer.next("hello")
        yield peer


def test_a_relay_keeps_a_later_controller(lab, relay):
    relay.put(frame(terms={"ping_s": 1000}) + UNKNOWN + frame(failure={"text": "what", "code": UNKNOWN_REQUEST}))
    relay.put(frame(terms={"ping_s": 1000, "tunnel_port": 7000}, needs=["teleport"]))
    check_named(relay.next("failure"))
    assert lab["login"].listening() == []
    with Line(lab["login"].state / "controller.sock") as caller:
        stream = relay.next("carried").carried.stream
        relay.put(frame(carried={"stream": stream, "data": "AAAA"}, needs=["teleport"]))
        check_named(relay.next("failure"))
        assert relay.next("carried").carried.closes and caller.recv(1) == b""


def test_terms_that_a_relay_cannot_keep_are_named_to_its_users(lab, relay):
    relay.put(frame(terms={}, needs=["teleport"]))
    check_named(relay.next("failure"))
    with Line(lab["login"].state / "controller.sock") as caller:
        check_named(caller.next())


def test_a_tunnel_refuses_what_it_does_not_know_and_then_opens(lab):
    login, node = lab.up(nodes=1)["login"], lab["n1"]
    job = login.submit("-o", "/dev/null", wrap="exec sleep infinity", user=NOBODY)
    dial = {"job_id": job, "attempt": node.attempt_of(job), "nodes": ["n1"], "caller": {"uid": NOBODY}}
    with Peer(Line(login.state / "relay.sock", NOBODY)) as near, call_as(login, node, 6818) as far:
        for end in (near, far):
            end.put(UNKNOWN)
            assert end.next("failure", "done").failure.code == UNKNOWN_REQUEST
            end.put(frame(dial=dial, needs=["teleport"]))
            check_named(end.next("failure", "done"))
            end.put(frame(dial=dial))
            assert kind_of(end.next("failure", "done")) == "done"
