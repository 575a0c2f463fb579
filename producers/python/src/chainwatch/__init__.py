"""Reports what an agent does to a chainwatch collector, and asks whether to stop it.

The adapters are in chainwatch.openai_agents, chainwatch.pydantic_ai, chainwatch.langchain and chainwatch.litellm.
"""

from ._check import Verdict
from ._client import Client, Session

__all__ = ["Client", "Session", "Verdict"]
