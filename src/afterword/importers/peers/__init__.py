"""Readers for other memory tools (peers), one file each. Each file names the version whose format it reads."""

from afterword.importers.peers import (
    agentmemory,
    ai_memory,
    basic_memory,
    claude_code_memory,
    claude_mem,
    markdown,
    mem0,
)
from afterword.importers.peers.peer import Peer

# In the order in which they are asked whether something is theirs.
PEERS: dict[str, Peer] = {
    module.PEER.name: module.PEER
    for module in (agentmemory, claude_mem, mem0, ai_memory, claude_code_memory, basic_memory, markdown)
}
