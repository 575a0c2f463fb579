"""A guardrail for LiteLLM's proxy. Its config names it as `guardrail: chainwatch.litellm.Chainwatch`."""

import re
from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any

from litellm.exceptions import GuardrailRaisedException
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.proxy._types import UserAPIKeyAuth
from litellm.proxy.hooks.responses_id_security import ResponsesIDSecurity

from . import _wire
from ._check import Verdict
from ._client import Client
from ._encode import plain
from ._gateway import Gateway, Request
from ._stream import Assembly

__all__ = ["Chainwatch"]

_SETTINGS = ("url", "token", "ca_file", "enforce", "deadline", "fail_closed", "queue_bytes")
_ROUTES = re.compile(r"(/v1|/openai/v1|/openai/deployments/.+|/engines/.+)?/(chat/completions|messages|responses)/?")


class Chainwatch(CustomGuardrail):
    """Withholds hostile results from the model, and refuses an answer with a critical call before the client gets it."""

    def __init__(self, **params: Any) -> None:
        self._gateway = Gateway(Client(**{name: params.pop(name) for name in _SETTINGS if name in params}))
        # Either half alone would watch too little and not say so.
        params["event_hook"] = ["pre_call", "post_call"]
        super().__init__(**params)

    async def async_pre_call_hook(
        self, user_api_key_dict: UserAPIKeyAuth, cache: object, data: dict[str, Any], call_type: str
    ) -> dict[str, Any]:
        if _understood(user_api_key_dict):
            try:
                await self._gateway.before(_request(user_api_key_dict, data))
            except Exception as error:
                self._obey(self._unread("request", type(error).__name__))
        elif data.get("tools"):
            self._obey(self._unread("request", "its route is not watched"))
        return data

    async def async_post_call_success_hook(self, data: dict[str, Any], user_api_key_dict: UserAPIKeyAuth, response: Any) -> Any:
        if _understood(user_api_key_dict):
            try:
                body = plain(response)
                request = _request(user_api_key_dict, data)
                verdict = await self._gateway.after(request, _wire.read_response(body), _inner_id(body.get("id")))
            except Exception as error:
                verdict = self._unread("answer", type(error).__name__)
            self._obey(verdict)
        return response

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: UserAPIKeyAuth, response: AsyncIterable[Any], request_data: dict[str, Any]
    ) -> AsyncGenerator[Any, None]:
        """Text flows at once. From the first piece of a call on, chunks wait for the verdict."""
        assembly = Assembly() if _understood(user_api_key_dict) else None
        held = []
        async for chunk in response:
            held.append(chunk)
            if assembly is not None:
                try:
                    assembly.add(chunk)
                except Exception as error:
                    assembly = None
                    self._obey(self._unread("answer", type(error).__name__))
            if assembly is None or not self._gateway.client.enforcing or (not assembly.hold and assembly.between_events):
                # The last chunk waits in any case, or a client that hangs up on it would leave the answer unreported.
                while len(held) > (1 if assembly is not None and assembly.hold else 0):
                    yield held.pop(0)
        if assembly is not None:
            try:
                request = _request(user_api_key_dict, request_data)
                verdict = await self._gateway.after(request, assembly.steps(), _inner_id(assembly.response_id))
            except Exception as error:
                verdict = self._unread("answer", type(error).__name__)
            self._obey(verdict)
        for chunk in held:
            yield chunk

    def _unread(self, what: str, why: str) -> Verdict:
        client = self._gateway.client
        event = {"session": "emitter-" + client._host, "source": "litellm", "kind": what}
        return client._unchecked(event, f"the {what} cannot be read ({why})")

    def _obey(self, verdict: Verdict) -> None:
        if verdict.block:
            raise GuardrailRaisedException(self.guardrail_name, verdict.message, should_wrap_with_default_message=False)


def _understood(key: UserAPIKeyAuth) -> bool:
    return _ROUTES.fullmatch(key.request_route or "") is not None


def _request(key: UserAPIKeyAuth, data: dict[str, Any]) -> Request:
    user = key.end_user_id or data.get("user")
    history = _wire.read_request(data)
    previous = _inner_id(data.get("previous_response_id"))
    for step in history:
        if previous and step.event.get("origin") == "user":
            step.mark = previous  # With no history, nothing else tells a second "yes" from the first.
    conversation = data.get("conversation")
    named = _named_session(data) or (conversation.get("id") if isinstance(conversation, dict) else conversation)
    labels = {"source": "litellm", "agent": key.key_alias or "litellm", "user": user or key.user_id}
    return Request((key.api_key, key.user_id, user), str(named) if named else None, previous, labels, history)


def _inner_id(response_id: str | None) -> str:
    """LiteLLM encrypts a response's id for the client. A hook sees either form, by its place among the other hooks."""
    if response_id and response_id.startswith("resp_"):
        return str(ResponsesIDSecurity()._decrypt_response_id(response_id)[0])
    return response_id or ""


def _named_session(data: dict[str, Any]) -> object:
    """LiteLLM gathers the id from headers and metadata. One that it made up itself changes with each request."""
    metadata = {**(data.get("metadata") or {}), **(data.get("litellm_metadata") or {})}
    if metadata.get("litellm_session_id_generated"):
        return None
    return data.get("litellm_session_id") or metadata.get("session_id")
