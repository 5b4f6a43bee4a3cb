import asyncio
import inspect


async def eventually(check, seconds=90):
    """The first true result of `check`, which may be async."""
    async with asyncio.timeout(seconds):
        while True:
            result = check()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.05)
