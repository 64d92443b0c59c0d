"""Decides when the LLM is asked, and pauses it when it fails. Nothing is sent unless the `llm` setting names one."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from msgspec import Struct

from afterword.episodes.index import EpisodeIndex
from afterword.learning.llm import reflection
from afterword.learning.llm.client import BudgetedLlm
from afterword.learning.llm.episodes import EpisodeReader
from afterword.learning.llm.retries import Retries
from afterword.learning.llm.sessions import enrich_page
from afterword.memories.writer import MemoryWriter
from afterword.model.errors import Locked
from afterword.model.event import now
from afterword.model.jobs import JobRun
from afterword.model.memory import LOCAL_USER, SERVER
from afterword.model.session import Enrichment, Session
from afterword.model.visibility import Visibility
from afterword.providers.chat import ChatModel
from afterword.providers.endpoint import saved_key
from afterword.providers.errors import AnswerCutOff, ProviderFailed
from afterword.providers.llm import Llm
from afterword.providers.programs import PROGRAMS
from afterword.providers.programs.model import ProgramModel
from afterword.redaction.cleaning import clean
from afterword.store.job_progress import JobProgress
from afterword.store.job_status import JobStatus, job_status
from afterword.store.protocol import SystemStore
from afterword.support.data_dir import DataDir
from afterword.support.settings import LLM_USES, Settings
from afterword.text.strings import counted

# So that importing years of history is not paid for.
MAX_SESSION_AGE = timedelta(days=7)
# While the LLM cannot be used, sessions wait for it up to this long.
MAX_BACKLOG_AGE = timedelta(days=90)
# The journal has, as this job's last run, when the work fell behind. So the backlog outlasts a restart.
_BACKLOG_JOB, _BEHIND, _CAUGHT_UP = "llm", "fell behind", "caught up"
SESSION_PAUSE, IDLE = timedelta(minutes=10), timedelta(minutes=30)
_POLL_INTERVAL = timedelta(seconds=10)
_MAX_PAUSE_SECONDS = 365 * 86_400
log = logging.getLogger(__name__)


class LlmStatus(Struct, frozen=True):
    model: str
    uses: list[str]
    waiting: int
    tokens_today: int
    tokens_by_use: dict[str, int]
    daily_token_cap: int


class LlmJobs:
    """Runs the LLM's background work: on finished sessions, and the `reflect` and `dream` jobs."""

    def __init__(
        self, system: SystemStore, data_dir: DataDir, settings: Settings, writer: MemoryWriter, episodes: EpisodeIndex
    ) -> None:
        self._system, self._settings, self._writer = system, settings, writer
        self._uses = [use for use in LLM_USES if use in settings.llm_uses and settings.llm != "none"]
        self._lock = threading.Lock()
        # From when and until when. With both, a clock that is set back ends the pause.
        self._pause = (now(), now())
        self._problem = ""
        self._retries = Retries()
        self._progress = {use: JobProgress(system) for use in ("reflect", "dream")}
        # Whether the last round passed over a session, because its project was locked.
        self._has_passed_over = False
        self._llm: BudgetedLlm | None = None
        self._episodes = EpisodeReader(episodes, self._uses)
        self._closing = threading.Event()
        if self._uses:
            try:
                model = _configured_model(data_dir, settings, self._closing)
                self._llm = BudgetedLlm(system, model, settings.llm_daily_tokens)
            except ProviderFailed as failure:
                self._problem = str(failure)

    def status(self) -> LlmStatus | None:
        """Return the model, its backlog and today's spending, or None if no LLM is in use."""
        if self._llm is None:
            return None
        spent = self._system.llm_spending(now().date())
        waiting = len(self._waiting_sessions(self._recent_sessions()))
        return LlmStatus(
            self._llm.name, self._uses, waiting, sum(spent.values()), spent, self._settings.llm_daily_tokens
        )

    def jobs(self) -> list[JobStatus]:
        """Return the status of the scheduled jobs that are turned on."""
        return job_status(self._system, [use for use in self._uses if use in self._progress and self._llm])

    def problems(self) -> list[str]:
        """Return a message for the user if the LLM is failing, or its last answer was set aside."""
        if self._problem:
            return [f"The LLM is not being used. {self._problem}"]
        if causes := self._retries.causes_of_delay():
            delayed = counted(len(causes), "job")
            return [f"The LLM has put off {delayed}. `afterword upkeep` tries again now. {clean(causes[-1])}"]
        rejection = self._llm.last_rejection if self._llm else ""
        return [f"The LLM's last answer was set aside, and the plain result stands. {rejection}"] if rejection else []

    def work(self, *, at_once: bool = False, is_stopping: Callable[[], bool] = lambda: False) -> None:
        """Do the work that is due. With `at_once`, wait neither for sessions to go quiet nor for a pause to end."""
        if not self._uses or (not at_once and self._pause[0] <= now() < self._pause[1]):
            return
        with self._lock:
            self._pause = (now(), now() + _POLL_INTERVAL)
            if self._llm is None:
                self._record_backlog(is_behind=True)
                return
            try:
                self._run_due_work(self._llm, at_once, is_stopping)
                self._problem = ""
            except ProviderFailed as failure:
                if (problem := clean(str(failure))) != self._problem:
                    log.warning("The LLM is paused: %s", problem)
                self._problem = problem
                self._pause = (now(), now() + timedelta(seconds=min(failure.pause, _MAX_PAUSE_SECONDS)))
            if not is_stopping():
                is_behind = self._has_passed_over or bool(self._problem or self._retries.causes_of_delay())
                self._record_backlog(is_behind=is_behind)

    def check(self) -> str:
        """Ask a trivial question, and return the name of the model that answered, or "" if none is to be used.

        An answer ends any pause. Raises ProviderFailed if there is none.
        """
        if not self._uses:
            return ""
        if self._llm is None:
            raise ProviderFailed(self._problem)
        with self._lock:
            try:
                self._llm.probe("doctor")
            except ProviderFailed as failure:
                raise ProviderFailed(clean(str(failure))) from None
            self._problem, self._pause = "", (now(), now())
        return self._llm.name

    def close(self) -> None:
        """End the agent's program, if one is answering. It would outlive the server."""
        self._closing.set()

    def _run_due_work(self, llm: BudgetedLlm, at_once: bool, is_stopping: Callable[[], bool]) -> None:
        recent = self._recent_sessions()
        waiting = self._waiting_sessions(recent)
        self._retries.keep_only({*self._uses, *(session.page_id for session in waiting)})
        # A session that keeps failing goes last, and an old backlog does not take the day's tokens from new work.
        waiting.sort(key=lambda each: (self._retries.count(each.page_id), now() - each.last_active > MAX_SESSION_AGE))
        self._has_passed_over = False
        for session in waiting:
            is_over = at_once or session.ended or _is_quiet_for(session.last_stored, SESSION_PAUSE)
            is_due = at_once or self._retries.is_due(session.page_id)
            if is_over and is_due and session.consolidated == session.events and not is_stopping():
                self._has_passed_over |= not self._read_session(llm, session)
        is_idle = all(_is_quiet_for(session.last_stored, IDLE) for session in recent)
        for job in self.jobs():
            is_due = is_idle and job.next_run <= now() and self._retries.is_due(job.name)
            if (at_once or is_due) and not is_stopping():
                if at_once:
                    self._progress[job.name].restart()
                with self._attempt(job.name):
                    if outcome := self._run_scheduled_job(llm, job.name, recent):
                        self._system.unrestricted.commit([JobRun(job.name, outcome)], SERVER)

    def _read_session(self, llm: BudgetedLlm, session: Session) -> bool:
        """Have the LLM read a session. Return False if its project is locked, so that it must wait."""
        if self._system.is_locked(session.project):
            return False
        store = self._system.scoped_to(Visibility(session.owner))
        try:
            with self._attempt(session.page_id):
                enrich_page(store, llm, session, self._uses)
                self._episodes.read(store, self._writer.with_store(store), llm, session)
                store.commit([Enrichment(session.project, session.id, session.events)], SERVER)
        except Locked:
            return False
        return True

    @contextmanager
    def _attempt(self, job: str) -> Iterator[None]:
        """Note how a job went. An answer that is cut off ends only that job, and any other failure the whole round."""
        try:
            yield
        except ProviderFailed as failure:
            self._retries.record_failure(job, failure)
            if not isinstance(failure, AnswerCutOff):
                raise
        else:
            self._retries.forget(job)

    def _record_backlog(self, *, is_behind: bool) -> None:
        """Record that the work fell behind or caught up, if that is a change."""
        if is_behind != (self._behind_since() is not None):
            self._system.unrestricted.commit([JobRun(_BACKLOG_JOB, _BEHIND if is_behind else _CAUGHT_UP)], SERVER)

    def _behind_since(self) -> datetime | None:
        state = self._system.jobs().get(_BACKLOG_JOB)
        return state.last_run if state and state.outcome == _BEHIND else None

    def _run_scheduled_job(self, llm: BudgetedLlm, use: str, recent: list[Session]) -> str | None:
        """Run `dream` or `reflect` on the projects. Return the outcome in words, or None if a locked one is left."""
        store = self._system.unrestricted
        if use == "dream":
            job, unit, projects = reflection.dream, "page", [project.id for project in store.projects()]
        else:
            job, unit, projects = reflection.reflect, "slot", list(dict.fromkeys(each.project for each in recent))
        done = self._progress[use].for_each(projects, lambda project: {unit: job(store, llm, self._settings, project)})
        return None if done is None else f"wrote {counted(done[unit], unit)}"

    def _recent_sessions(self) -> list[Session]:
        """Return the last week's sessions, and those that were as recent when the work fell behind."""
        oldest = min(self._behind_since() or now(), now()) - MAX_SESSION_AGE
        return self._system.active_sessions(max(oldest, now() - MAX_BACKLOG_AGE))

    def _waiting_sessions(self, recent: list[Session]) -> list[Session]:
        """Return the sessions with events that the LLM has not read."""
        has_use = any(use in self._uses for use in ("compress", "pages", "facts", "rules"))
        if self._settings.llm in PROGRAMS:  # One person's subscription must not serve others.
            recent = [session for session in recent if session.owner == LOCAL_USER]
        return [session for session in recent if has_use and session.enriched < session.events]


def _configured_model(data_dir: DataDir, settings: Settings, closing: threading.Event) -> Llm:
    """Return the model that the settings name. Raise ProviderFailed if they do not fit together."""
    if settings.llm not in PROGRAMS:
        key = saved_key("AFTERWORD_LLM_KEY", data_dir.llm_key)
        return ChatModel(settings.llm, settings.llm_model, settings.llm_url, key)
    if settings.llm_url:
        fix = "Remove it, or name a protocol in `llm`."
        raise ProviderFailed(f"`llm_url` has no effect on {settings.llm}, which asks its own provider.", fix=fix)
    return ProgramModel(PROGRAMS[settings.llm], settings.llm_model, data_dir.root / "run/llm", closing)


def _is_quiet_for(last: datetime, pause: timedelta) -> bool:
    return abs(now() - last) >= pause
