"""Run at the end of `asyncio/__init__`, in its namespace.

An event loop makes a pair of sockets so that threads and signals can wake it. There are none of the three.
"""

for _name in "_make_self_pipe", "_close_self_pipe", "_write_to_self":
    setattr(selector_events.BaseSelectorEventLoop, _name, lambda self: None)
