"""Hosts on a switch, each in a network namespace. All are inside a user namespace that reaches no real network."""

import os
import shutil
import subprocess

_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


class NoNetwork(Exception):
    """This system cannot make one. The message says why."""


def program(name):
    if (path := shutil.which(name, path=_PATH)) is None:
        raise NoNetwork(f"`{name}` is not installed")
    return path


def certificate(folder, address):
    """The files of a self-signed certificate and its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"]
    names = ["-subj", "/CN=team", "-addext", f"subjectAltName=IP:{address}"]
    command = [program("openssl"), "req", *kind, *names, "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


class Network:
    """Each namespace lasts as long as a `cat` that reads from this process, so even a killed test leaves nothing."""

    def __init__(self, *names):
        self.addresses = {name: f"192.0.2.{number}" for number, name in enumerate(names, 1)}
        self._holders = {}

    def __enter__(self):
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for holder in self._holders.values():
            holder.communicate()

    def prefix(self, host):
        """Put before a command, it runs it on the host."""
        return [*self._entering(host), f"--pid=/proc/{self._holders['switch'].pid}/ns/pid_for_children"]

    def set_link(self, host, state):
        """At the switch. The other hosts are told nothing, and their packets to this one vanish."""
        self._ip("switch", f"link set to-{host} {state}")

    def _build(self):
        # When the first process of a PID namespace ends, the kernel ends all the others, detached servers included.
        self._hold("switch", program("unshare"), "--map-root-user", "--net", "--pid", "--fork")
        self._ip("switch", "link add switch type bridge", "link set switch up")
        macs = {host: f"02:00:00:00:00:{number:02x}" for number, host in enumerate(self.addresses, 1)}
        for host, address in self.addresses.items():
            self._hold(host, *self._entering("switch"), program("unshare"), "--net")
            far_end = f"name eth0 address {macs[host]} netns {self._holders[host].pid}"
            self._ip("switch", f"link add to-{host} type veth peer {far_end}", f"link set to-{host} master switch up")
            # Without them, an unanswered ARP request would turn a connection that hangs into one that fails.
            neighbours = (f"neigh add {at} lladdr {macs[other]} dev eth0" for other, at in self.addresses.items())
            self._ip(host, "link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up", *neighbours)

    def _hold(self, name, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._holders[name] = holder = subprocess.Popen([*command, "sh", "-c", "echo; exec cat"], text=True, **pipes)
        if not holder.stdout.readline():
            raise NoNetwork(f"there are no namespaces: {holder.stderr.read().strip()}")

    def _entering(self, host):
        return [program("nsenter"), f"--target={self._holders[host].pid}", "--user", "--preserve-credentials", "--net"]

    def _ip(self, host, *lines):
        command = [*self._entering(host), program("ip"), "-batch", "-"]
        done = subprocess.run(command, input="\n".join(lines) + "\n", text=True, capture_output=True)
        if done.returncode:
            raise NoNetwork(f"`ip` failed: {done.stderr.strip()}")
