"""The memory systems that peers.py measures, one file each."""

from systems.afterword import Afterword
from systems.basic_memory import BasicMemory
from systems.claude_mem import ClaudeMem
from systems.mcp_memory_service import McpMemoryService
from systems.mempalace import MemPalace

PEERS = {peer.name: peer for peer in (ClaudeMem, BasicMemory, McpMemoryService, MemPalace)}
__all__ = ["PEERS", "Afterword"]
