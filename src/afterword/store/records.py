"""The kinds of record that a store takes in a commit."""

from afterword.model.access import Access, SignOut, Token, User
from afterword.model.audit import AuditEvent
from afterword.model.board import BoardRecord, ReadReceipt
from afterword.model.dismissal import Dismissal
from afterword.model.event import Event
from afterword.model.jobs import JobRun, Spending
from afterword.model.memory import Memory, Repeat, Use
from afterword.model.opt_out import OptOut, Pause
from afterword.model.project import Alias, KnownCheckout, Project
from afterword.model.purge import Purge
from afterword.model.sent_handoff import SentHandoff
from afterword.model.session import Briefing, Claim, Consolidation, Enrichment, Hinting, Saving
from afterword.model.sharing import CacheReset, MergeBase, Sharing
from afterword.model.snapshot import Snapshot
from afterword.model.telling import Telling, Undelivered

# A project's upstream server keeps these, and its relays cache them.
UpstreamRecord = BoardRecord | SentHandoff
# These are about this machine's sessions and folders, and go to no other server.
LocalRecord = OptOut | Pause | KnownCheckout | Saving | Dismissal
AnyVersionedRecord = (
    UpstreamRecord | ReadReceipt | User | Token | SignOut | Access | Sharing | MergeBase | Purge | LocalRecord
)
# These are stored as they are. A memory is stored as its page.
Verbatim = (
    Event
    | Project
    | Alias
    | Briefing
    | Hinting
    | Telling
    | Undelivered
    | Claim
    | Consolidation
    | Use
    | Repeat
    | Enrichment
    | JobRun
    | Spending
    | Snapshot
    | AuditEvent
    | CacheReset
    | AnyVersionedRecord
)
Record = Verbatim | Memory
