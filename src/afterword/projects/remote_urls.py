"""Reduces the addresses of one git repository to one form, `host/owner/name`."""

import os
import re

from afterword.model.project import Checkout
from afterword.projects.ssh_config import ssh_host_name
from afterword.text.lazy_regex import lazy_regex

_REMOTE_URL = lazy_regex(r"(?:\w[\w+.-]*://(?:.*@)?([^/:@]*)(?::\d*)?/|(?:[^/]*@)?([^/:@]+):)([^?#]*)")
_CREDENTIALS = lazy_regex(r"\A((?!file:)\w[\w+.-]*://).*@", re.DOTALL)
_NOT_SSH = lazy_regex(r"(?:https?|git|ftps?)://", re.IGNORECASE)
# One that names a profile is left alone, since each profile may be another account.
_CODECOMMIT = lazy_regex(r"\Acodecommit::([\w-]+)://(?!.*@)")
# Whatever ssh is told to connect to in their place is only a way there.
_PUBLIC_HOSTS = ("github.com", "gitlab.com", "bitbucket.org", "ssh.dev.azure.com")
# The first Azure DevOps address for SSH names the organisation only as the user.
_AZURE_USER = lazy_regex(r"\Assh://([\w-]+)@vs-ssh\.visualstudio\.com(?::\d+)?/(?!v3/)")
_IP_ADDRESS = lazy_regex(r"[\d.]+|.*:.*")
_LOOPBACK = lazy_regex(r"localhost|127\.[\d.]+|::1")
# Each is applied in turn, to an address in lower case.
_REWRITES = [
    (lazy_regex(pattern), replacement)
    for pattern, replacement in (
        (r"/(?:[/.~]*/)", "/"),
        (r"/?(?:\.git)?/?\Z", ""),
        (r"\A(?:www\.)?([^/]*[^/.])\.?/", r"\1/"),
        (r"\A(?:alt)?ssh\.(github\.com|gitlab\.com|bitbucket\.org|[\w-]+\.ghe\.com)/", r"\1/"),
        (r"\Agit-codecommit-fips\.", "git-codecommit."),
        # Azure DevOps. A repository that has its project's name may leave the project out.
        (r"\A(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/([^/]+/[^/]+)/", r"dev.azure.com/\1/_git/"),
        (r"\A([\w-]+)\.visualstudio\.com/(?:defaultcollection/)?", r"dev.azure.com/\1/"),
        (r"/_(?:git|ssh)/(?:_optimized/|_full/)?", "/_git/"),
        (r"\A(dev\.azure\.com/[^/]+)/_git/([^/]+)\Z", r"\1/\2/_git/\2"),
        # Bitbucket Server has this prefix over HTTPS alone. On GitLab, it is a group's name.
        (r"\A(?!gitlab\.)([^/]+)/(?:(?:bitbucket|stash|git)/)?scm/([^/]+/[^/]+)\Z", r"\1/\2"),
        (" ", "%20"),
    )
]


def normalise_remote(url: str) -> str:
    """Return a remote as `host/owner/name`, without credentials, whichever of its addresses the clone uses."""
    url = _CODECOMMIT.sub(r"https://git-codecommit.\1.amazonaws.com/v1/repos/", url)
    remote = written_form(_AZURE_USER.sub(r"ssh://\1.visualstudio.com/", url))
    if remote and not _NOT_SSH.match(url):
        name, _, path = remote.partition("/")
        host = _real_host(name)
        # A domain name that is only sent to its SSH port's machine is the one that HTTPS and other people use.
        is_domain = "." in name and (_IP_ADDRESS.fullmatch(host) or host.endswith(f".{name}"))
        remote = remote if is_domain else f"{host}/{path}"
    return canonical_form(remote)


def written_form(url: str) -> str:
    """Return a URL's own host and path, or "" for a folder. Format 1 knew remotes in this form."""
    match = _REMOTE_URL.match(_CREDENTIALS.sub(r"\1", url))
    if not match or not (host := match[1] or match[2]):
        return ""
    return f"{host}/{match[3].strip('/').removesuffix('.git')}".lower()


def canonical_form(remote: str) -> str:
    """Return `host/path` as the one form of all those that its hosting service accepts. A folder stays as it is."""
    if not remote.startswith("/"):
        for pattern, replacement in _REWRITES:
            remote = pattern.sub(replacement, remote)
    return remote


def is_remote_of(checkout: Checkout, remote: str) -> bool:
    """Return whether a stored remote, in whatever form it was stored, is the checkout's."""
    if remote == checkout.remote or (remote and remote == checkout.written_remote):
        return True
    has_same_name = os.path.basename(canonical_form(remote)) == os.path.basename(checkout.remote)
    return has_same_name and resolved_form(remote) == resolved_form(checkout.remote)


def resolved_form(remote: str) -> str:
    """Return the form in which to compare two remotes on this machine: canonical, with the host that ssh would use."""
    name, _, path = remote.partition("/")
    return canonical_form(f"{_real_host(name)}/{path}") if name else remote


def _real_host(name: str) -> str:
    """Return the host behind an alias. The near end of a tunnel says nothing about the far one."""
    host = name if name in _PUBLIC_HOSTS else ssh_host_name(name)
    return name if _LOOPBACK.fullmatch(host) else host
