import aiosqlite
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


async def prepare(url, instructions, tool):
    model = ChatOpenAI(model="stub", base_url=url, api_key="none")
    saver = AsyncSqliteSaver(await aiosqlite.connect("store"))
    graph = create_agent(model, [tool], system_prompt=instructions, checkpointer=saver)

    async def run(thread):
        state = await graph.ainvoke({"messages": [("user", "Go")]}, {"configurable": {"thread_id": thread}})
        return state["messages"][-1].content

    return run
