"""The support agent: it picks a tool, calls it, and answers from the result."""

import json
import random
import zlib
from collections.abc import Awaitable, Callable

from shop import Shop

import evalkit as ek

Message = dict[str, str]

TOOLS = ["get_order", "track_parcel", "cancel_order", "check_stock", "get_policy"]
SYSTEM = """You are a shop's support agent. First call one tool, as JSON. Tools:
get_order(order number): items and prices
track_parcel(order number): where it is and when it arrives
cancel_order(order number)
check_stock(product)
get_policy(returns, shipping, warranty or refunds)
Then answer the customer in one short sentence, from the tool's result."""
TOOL_CHOICE = {
    "type": "json_schema",
    "json_schema": {
        "name": "call",
        "schema": {
            "type": "object",
            "properties": {
                "tool": {"enum": TOOLS},
                "argument": {"type": "string", "maxLength": 24},
            },
            "required": ["tool", "argument"],
            "additionalProperties": False,
        },
    },
}
# question, tool, argument, result, answer
EXAMPLES = [
    ("What did 512 cost me?", "get_order", "512", "2 x mug at $9 each.", "$9 each, $18 in all."),
    ("Drop order 208.", "cancel_order", "208", "Cancelled.", "Order 208 has been cancelled."),
    ("How long until 640 is here?", "track_parcel", "640", "In Rome, arrives in 1 day.", "1 day."),
    ("杯子有货吗？", "check_stock", "杯子", "7 in stock.", "有，还有7件。"),
    ("订单455花了多少？", "get_order", "455", "3 x pen at $5 each.", "单价5美元，一共15美元。"),
    (
        "731到哪了？",
        "track_parcel",
        "731",
        "In Rome, arrives in 1 day.",
        "包裹在罗马，还要1天送到。",
    ),
    ("Warranty on a sofa?", "get_policy", "warranty", "Sofas: 5 years. Rugs: 1.", "It is 5 years."),
    ("Can I send a rug back?", "get_policy", "returns", "Rugs: 9 days.", "Yes, within 9 days."),
    ("Stop 377.", "cancel_order", "377", "Refused: shipped.", "It shipped, so I cannot cancel it."),
]
# variant: how many examples it is shown, and how often it tries a tool that times out
VARIANTS = {"v1": (3, 1), "v2": (9, 2)}


def support_agent(model: ek.Model, variant: str) -> Callable[[str, int], Awaitable[str]]:
    examples, attempts = VARIANTS[variant]
    opening = [{"role": "system", "content": SYSTEM}]
    for question, tool, argument, result, answer in EXAMPLES[:examples]:
        call = json.dumps({"tool": tool, "argument": argument}, ensure_ascii=False)
        opening += [*_exchange(question, call, result), {"role": "assistant", "content": answer}]

    async def agent(input: str, trial: int) -> str:
        seed = zlib.crc32(f"{input} {trial}".encode())  # both variants meet the same outages
        shop = Shop(outages=random.Random(seed))
        options = {"temperature": 0.5, "seed": seed, "max_tokens": 48}
        asked = [*opening, {"role": "user", "content": input}]
        call = (await model.chat(asked, response_format=TOOL_CHOICE, **options)).text
        result = _call_tool(shop, attempts, **json.loads(call))
        return (await model.chat([*opening, *_exchange(input, call, result)], **options)).text

    return agent


def _exchange(question: str, call: str, result: str) -> list[Message]:
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": call},
        {"role": "user", "content": f"Result: {result}"},
    ]


def _call_tool(shop: Shop, attempts: int, tool: str, argument: str) -> str:
    try:
        return ek.tool(getattr(shop, tool))(argument)
    except (LookupError, TimeoutError) as error:
        if isinstance(error, TimeoutError) and attempts > 1:
            return _call_tool(shop, attempts - 1, tool, argument)
        return f"Error: {error}."
