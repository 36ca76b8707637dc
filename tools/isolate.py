"""Runs a command in a network of its own, which has only loopback: isolate.py PORT,PORT... COMMAND...

It is for a program that insists on listening on every interface. The program reaches these ports of
the machine's 127.0.0.1 under the same address, and nothing else. Nothing can reach the program.
"""

import asyncio
import fcntl
import os
import socket
import struct
import subprocess
import sys
from contextlib import closing, suppress
from functools import partial

HOST = "127.0.0.1"
INSIDE = "--inside"
# From netdevice(7).
SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1


def inside(channel: socket.socket, ports: list[int], command: list[str]) -> None:
    """Listens on the ports in the new network, hands those sockets out, and becomes the command."""
    with channel, socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        listeners = [socket.create_server((HOST, port)) for port in ports]
        socket.send_fds(channel, [b"."], [listener.fileno() for listener in listeners])
    os.execvp(command[0], command)


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


async def relay(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        outer_reader, outer_writer = await asyncio.open_connection(HOST, port)
        await asyncio.gather(copy(reader, outer_writer), copy(outer_reader, writer))


async def outside(ports: str, command: list[str]) -> int:
    """A socket stays in the network where it was made, so this process accepts there and dials here."""
    ours, theirs = socket.socketpair()
    unshare = ["unshare", "--map-root-user", "--net", sys.executable, __file__]
    with theirs:
        arguments = [*unshare, INSIDE, str(theirs.fileno()), ports, *command]
        process = subprocess.Popen(arguments, pass_fds=[theirs.fileno()])
    _, descriptors, _, _ = socket.recv_fds(ours, 1, len(ports.split(",")))
    if not descriptors:
        print("Cannot make a network namespace. Allow unprivileged user namespaces.", file=sys.stderr)
    for descriptor in descriptors:
        listener = socket.socket(fileno=descriptor)
        await asyncio.start_server(partial(relay, listener.getsockname()[1]), sock=listener)
    return await asyncio.to_thread(process.wait)


if __name__ == "__main__":
    if sys.argv[1] == INSIDE:
        inside(socket.socket(fileno=int(sys.argv[2])), [int(port) for port in sys.argv[3].split(",")], sys.argv[4:])
    else:
        sys.exit(asyncio.run(outside(sys.argv[1], sys.argv[2:])))
