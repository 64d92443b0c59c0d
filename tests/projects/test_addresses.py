"""One repository under two addresses is one project, and a checkout is read rightly in any state."""

import shutil
import subprocess
from unittest import mock

import pytest

from afterword.admin.ops import status
from afterword.projects import git_config
from afterword.projects.checkout import checkout_at, head_moved_after, was_cloned
from afterword.projects.known_clones import is_named_after_branch
from afterword.projects.remote_urls import canonical_form, normalise_remote
from afterword.sharing.ops.upstream import join

from tests.helpers.machine import git, repository
from tests.helpers.permissions import denied

SSH_CONFIG = """\
Include config.d/* ~/elsewhere missing config
Match exec "touch ~/ran"
  HostName wrong.example
Host github.com-* !github.com-other gh  # both accounts
\tHOSTNAME = "GitHub.com"
Host *.lab
  HostName %h.example
Host git.corp.example
  HostName 10.0.0.5
Host tunnel-?
  HostName localhost
Match originalhost bb,bb2
  HostName altssh.bitbucket.org
Host unused
  Include conditional
Host gh
  HostName later.example
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "me"))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    (home / ".ssh/config.d").mkdir(parents=True)
    (home / ".ssh/config").write_text(SSH_CONFIG)
    (home / ".ssh/config.d/work").write_bytes(b"# caf\xe9\r\nHost work\r\n  HostName ssh.github.com\r\n  Port 443\r\n")
    (home / ".ssh/conditional").write_text("HostName wrong.example\n")
    (home / "elsewhere").write_text("Host lab\nHostName gitlab.com\n")
    return home


ADDRESSES = {
    "github.com/acme/till": [
        "https://WWW.GitHub.com/Acme/Till.GIT/",
        "https://me:token@github.com:443//acme/till/.git",
        "ssh://git@ssh.github.com:443/acme/till.git",
        "git+ssh://git@github.com./acme/till",
        "org-12@github.com:/acme/till.git",
        "git@github.com-work:acme/till.git",
        "gh:acme/till",
        "ssh://work/acme/till",
    ],
    "gitlab.com/scm/team/api": ["ssh://git@altssh.gitlab.com:443/scm/team/api.git", "lab:scm/team/api"],
    "bitbucket.org/acme/api": ["https://me@bitbucket.org/acme/api.git", "git@bb2:acme/api.git"],
    "dev.azure.com/acme/my%20shop/_git/desk": [
        "https://acme@dev.azure.com/acme/My%20Shop/_git/desk",
        "git@ssh.dev.azure.com:v3/acme/My Shop/desk",
        "acme@vs-ssh.visualstudio.com:v3/acme/My%20Shop/desk",
        "ssh://acme@vs-ssh.visualstudio.com:22/My%20Shop/_ssh/desk",
        "https://acme.visualstudio.com/DefaultCollection/My%20Shop/_git/_optimized/desk",
    ],
    "dev.azure.com/acme/desk/_git/desk": ["https://acme.visualstudio.com/_git/desk"],
    "code.example/shop/api": [
        "https://me@code.example/scm/SHOP/api.git",
        "https://code.example:8443/bitbucket/scm/shop/api.git",
        "ssh://git@code.example:7999/shop/api.git",
        "ssh://code.example/~/shop/api.git",
    ],
    "code.example/~me/api": ["https://code.example/scm/~me/api.git", "ssh://git@code.example:7999/~me/api.git"],
    "git-codecommit.eu-west-1.amazonaws.com/v1/repos/api": [
        "codecommit::eu-west-1://Api",
        "ssh://KEYID@git-codecommit.eu-west-1.amazonaws.com/v1/repos/Api",
    ],
    "git.lab.example/a/b": ["git@git.lab:a/b"],
    "git.corp.example/a/b": ["git@git.corp.example:a/b", "https://git.corp.example/a/b"],
    "github.com-other/a/b": ["git@github.com-other:a/b"],
    "tunnel-1/a/b": ["tunnel-1:a/b"],
    "gh/a/b": ["https://gh/a/b"],
    "": ["/srv/git/a.git", "file:///srv/git/a.git", "../a", ""],
}


@pytest.mark.parametrize("remote", ADDRESSES)
def test_a_repositorys_addresses_have_one_form(remote, home):
    assert {normalise_remote(url) for url in ADDRESSES[remote]} == {remote}
    assert canonical_form(remote) == remote
    assert not (home / "ran").exists()


def project_at(inside, folder):
    return inside.remember("A note.", folder=folder).project


def test_instead_of_is_followed_as_git_does_and_as_it_changes(tmp_path, home):
    clone = repository(tmp_path / "clone", "hub:acme/till")
    assert checkout_at(str(clone)).remote == "hub/acme/till"

    (home / ".gitconfig").write_text('[url "git@gh:"]\ninsteadOf = hub:\n[url "https://other/"]\ninsteadOf = hu\n')
    assert checkout_at(str(clone)).remote == "github.com/acme/till"

    git(clone, "config", "url.https://token@git.example/team/.insteadOf", "hub:acme/")
    assert checkout_at(str(clone)).remote == "git.example/team/till"


@pytest.mark.parametrize("order", [1, -1])
def test_an_alias_for_a_domain_does_not_part_ssh_from_https(inside, tmp_path, home, order):
    (home / ".ssh/config").write_text("Host git.example\nHostName gateway.example\n")
    urls = ["git@git.example:team/api", "https://git.example/team/api"][::order]

    assert len({project_at(inside, repository(tmp_path / url[:3], url)) for url in urls}) == 1


def project_in_format_1(inside, folder, url):
    """Makes the clone known by its remote as that is written."""
    with mock.patch.object(git_config, "normalise_remote", return_value=""):
        return project_at(inside, repository(folder, url))


@pytest.mark.parametrize("url", ["git@gh:acme/app-template", "hub:acme/app-template"])
def test_clones_that_were_known_by_another_form_stay_in_their_project(inside, tmp_path, home, url):
    (home / ".gitconfig").write_text('[url "https://github.com/"]\ninsteadOf = hub:\n')
    [project] = {project_in_format_1(inside, tmp_path / name, url) for name in "ab"}

    fresh = repository(tmp_path / "c", "https://github.com/acme/app-template")

    assert {project_at(inside, folder) for folder in (tmp_path / "a", fresh, tmp_path / "b")} == {project}
    assert len(inside.store.projects()) == 1


def test_a_new_clone_finds_the_project_of_a_deleted_one_with_another_form(inside, tmp_path):
    project = project_in_format_1(inside, tmp_path / "old", "git@ssh.dev.azure.com:v3/acme/retail/desk")
    shutil.rmtree(tmp_path / "old")

    assert project_at(inside, repository(tmp_path / "new", "https://dev.azure.com/acme/retail/_git/desk")) == project


def test_two_projects_of_one_repository_keep_their_ids_and_a_merge_is_suggested(inside, tmp_path):
    first = project_in_format_1(inside, tmp_path / "a", "https://github.com/acme/till")
    with mock.patch("afterword.projects.identity.is_remote_of", return_value=False):
        second = project_in_format_1(inside, tmp_path / "b", "git@gh:acme/till")

    assert [project_at(inside, tmp_path / name) for name in "ab"] == [first, second]
    assert f"project merge {second} {first}" in " ".join(inside.do(status.status, folder=tmp_path / "b").warnings)


def test_a_team_server_knows_a_remote_in_the_form_that_an_older_version_sent(inside):
    old = inside.do(join, name="till", remotes=["ssh.github.com/acme/till"])

    assert inside.do(join, name="till", remotes=["github.com/acme/till"]).place.id == old.place.id


@pytest.mark.parametrize("name", [".git/config", ".git/HEAD", ".git", "."])
def test_a_denied_read_is_reported_and_changes_nothing(inside, tmp_path, name):
    clone = repository(tmp_path / "clone", "https://git.example/team/api")
    project = project_at(inside, clone)
    aliases = inside.store.aliases(project)

    with denied(clone / name):
        assert f"not allowed to read {clone}" in " ".join(inside.do(status.status, folder=clone).warnings)
        assert project_at(inside, clone) == project

    assert inside.store.aliases(project) == aliases
    assert (checkout_at(str(clone)).remote, checkout_at(str(clone)).denied) == ("git.example/team/api", "")


def test_a_denial_that_ends_with_no_change_to_the_file_is_not_remembered(tmp_path):
    clone = str(repository(tmp_path / "clone", "https://git.example/team/api"))
    with mock.patch("os.open", side_effect=PermissionError):  # As macOS's privacy settings do.
        assert checkout_at(clone).is_remote_unknown

    assert checkout_at(clone).remote == "git.example/team/api"


def test_a_repository_in_the_reftable_format_has_a_branch(tmp_path):
    clone, linked = tmp_path / "clone", tmp_path / "linked"
    try:
        git(tmp_path, "clone", "-q", "--ref-format=reftable", repository(tmp_path / "source"), clone)
    except subprocess.CalledProcessError:
        pytest.skip("reftable needs git 2.45")
    assert checkout_at(str(clone)).branch == "main"

    git(clone, "switch", "-qc", "fix/refunds")
    git(clone, "worktree", "add", "-q", linked)
    assert [checkout_at(str(each)).branch for each in (clone, linked)] == ["fix/refunds", "linked"]

    git(linked, "switch", "-q", "--detach")
    assert checkout_at(str(linked)).branch == ""
    assert was_cloned(checkout_at(str(clone)))
    assert [head_moved_after(str(clone), moment) for moment in (1e9, 1e10)] == [True, False]


def test_two_profiles_stay_apart_and_a_proxy_for_a_public_host_is_not_its_name(home):
    assert normalise_remote("codecommit::us-east-1://a@infra") != normalise_remote("codecommit::us-east-1://b@infra")
    (home / ".ssh/config").write_text("Host github.com\nHostName proxy.example\n")
    assert normalise_remote("git@github.com:acme/shop") == "github.com/acme/shop"


def test_a_deleted_folder_that_only_ends_like_a_branch_is_a_worktree_only_if_the_clone_has_that_branch(tmp_path):
    clone = checkout_at(str(repository(tmp_path / "shop")))
    assert is_named_after_branch(clone, "refunds", "fix/refunds")
    assert not is_named_after_branch(clone, "api", "feat/payments-api")
    git(clone.root, "commit", "--allow-empty", "-m", "Start")
    git(clone.root, "branch", "feat/payments-api")
    assert is_named_after_branch(clone, "api", "feat/payments-api")
