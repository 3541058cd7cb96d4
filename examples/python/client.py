"""Gives each line of stdin to a supervised agent, as one turn of a conversation.

    pip install -r requirements.txt
    echo 'fix the failing test' | python client.py seats acp codex --stall 5m

It allows whatever the agent asks to do. The exit code is the number of turns that did not finish.
"""

import asyncio
import os
import sys
from typing import Any, cast

import acp
from acp import schema


class Console:
    """The two methods of `acp.Client` that seats needs."""

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                print(text, end="", flush=True)
            case schema.ToolCallStart(title=title):
                print(f"[tool] {title}")

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        print(f"[allowed] {tool_call.title}")
        once = next(option for option in options if option.kind == "allow_once")
        outcome = schema.AllowedOutcome(outcome="selected", option_id=once.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)


async def main(command: list[str]) -> int:
    # By default the SDK would keep the agent's key from it, and leave seats' log unread.
    spawned = acp.spawn_agent_process(
        cast(acp.Client, Console()), *command, env=os.environ, transport_kwargs={"stderr": None}
    )
    unfinished = 0
    async with spawned as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        session = await agent.new_session(cwd=os.getcwd(), mcp_servers=[])
        while prompt := await asyncio.to_thread(sys.stdin.readline):
            try:
                turn = await agent.prompt(
                    session_id=session.session_id, prompt=[acp.text_block(prompt)]
                )
                ending: str = turn.stop_reason
            except acp.RequestError as error:
                # A failed turn has its record, and the conversation can go on.
                ending = error.data["seats"]["failure"]["kind"] if error.data else str(error)
            print(f"\n[{ending}]")
            unfinished += ending != "end_turn"
    return min(unfinished, 100)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])) if sys.argv[1:] else __doc__)
