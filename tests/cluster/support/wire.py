"""Berth's protocol, spoken directly, as a caller that is not one of its commands would."""

import functools
import os
import socket
import struct
import subprocess
from contextlib import contextmanager

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from harness import PATIENCE, PROJECT

HEADER = struct.Struct("!II")


@functools.cache
def record_class(name):
    described = subprocess.run(["protoc", "-I", PROJECT / "src", "--include_imports", "-o/dev/stdout",
                                PROJECT / "src/lib/wire/message.proto"], capture_output=True, check=True).stdout
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(described).file:
        pool.Add(file)
    return message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName(name))


def message_class():
    return record_class("Message")


def kinds():
    """The name of every message, with its emptiest value."""
    plain = {8: False, 9: "", 11: {}, 12: ""}
    return {field.name: plain.get(field.type, 0) for field in message_class().DESCRIPTOR.oneofs[0].fields}


def frame(**body):
    packed = json_format.ParseDict(body, message_class()()).SerializeToString()
    return HEADER.pack(1, len(packed)) + packed


@contextmanager
def acting_as(user):
    before = os.geteuid(), os.getegid()
    if user is not None:
        os.setegid(user)
        os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(before[0])
        os.setegid(before[1])


class Line(socket.socket):
    def __init__(self, path, user=None):
        super().__init__(socket.AF_UNIX)
        with acting_as(user):
            self.connect(str(path))
        self.settimeout(PATIENCE)

    def put(self, data):
        """False if the other side has gone."""
        try:
            self.sendall(data)
        except ConnectionError:
            return False
        return True

    def _take(self, size):
        data = b""
        try:
            while len(data) < size and (more := self.recv(size - len(data))):
                data += more
        except ConnectionError:
            pass
        return data if len(data) == size else None

    def next(self):
        """None once the other side has gone."""
        header = self._take(HEADER.size)
        body = header and self._take(HEADER.unpack(header)[1])
        return None if body is None else message_class().FromString(body)

    def ask(self, **body):
        self.put(frame(**body))
        return self.next()


def dial(cluster, user=None):
    return Line(cluster.state / "controller.sock", user)


def kind_of(message):
    return message and message.WhichOneof("body")
