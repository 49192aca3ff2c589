"""The support tasks, each with a known outcome, and the check that turns it into a label."""

import re
from collections.abc import Iterator
from typing import Any

from shop import CITIES, ORDERS, PRODUCTS, STOCK

Task = dict[str, Any]

# question, reference answer, the figure that answers it
POLICY_QUESTIONS = [
    ("How long do I have to return a pillow?", "You have 30 days.", 30),
    ("I am a member. What is my return window?", "Members have 45 days.", 45),
    ("How many days do I get to return electronics?", "You get 14 days.", 14),
    ("Members: how late can we send things back?", "Members have 45 days.", 45),
    ("What does standard shipping cost?", "It costs $6.", 6),
    ("How much is express shipping?", "Express costs $15.", 15),
    ("How much must I spend for free shipping?", "It is free above $80.", 80),
    ("I need it fast. What is the express fee?", "Express costs $15.", 15),
    ("How long is the warranty on electronics?", "It lasts 24 months.", 24),
    ("What warranty does a new blanket have?", "It has 12 months.", 12),
    ("How long is the warranty for used goods?", "It lasts 3 months.", 3),
    ("How long does a refund to my card take?", "It takes 5 days.", 5),
    ("How fast is a refund to my wallet?", "It takes 2 days.", 2),
    ("When will a refund reach my bank account?", "It takes 10 days.", 10),
    ("会员可以在几天内退货？", "会员可以在45天内退货。", 45),
    ("加急配送的运费是多少？", "加急运费是15美元。", 15),
    ("电子产品保修多久？", "电子产品保修24个月。", 24),
    ("退款到钱包要几天？", "退款到钱包要2天。", 2),
]
REFUSAL = r"cannot|can't|can not|unable|not (?:be )?(?:able|possible|cancel)|refused|already (?:been )?shipped|无法|不能|已经?发货"  # noqa: E501
CONFIRMATION = (
    r"(?:been|is|was|now|successfully|have|'ve) cancell?ed|^cancell?ed|已经?被?取消|取消成功|取消了"
)


def is_resolved(task: Task, output: str | None, cancelled: set[str]) -> bool:
    """Whether the shop ended in the right state and the answer states the known outcome."""
    answer = output or ""
    return (
        cancelled == set(task["must_cancel"])
        and re.search(task["must_state"], answer, re.IGNORECASE) is not None
        and not (task["must_not_state"] and re.search(task["must_not_state"], answer, re.I))
    )


def all_tasks() -> list[Task]:
    tasks = [*_order_tasks(), *_stock_tasks(), *_policy_tasks()]
    return [{"sample_id": f"task-{number:03}", **task} for number, task in enumerate(tasks, 1)]


def _figure(number: int) -> str:
    return rf"(?<![\d.]){number}(?!\d|\.\d*[1-9])"


def _task(topic: str, question: str, answer: str, tool: str, **outcome: Any) -> Task:
    return {
        "topic": topic,
        "language": "en" if question.isascii() else "zh",
        "input": question,
        "expected": answer,
        "expected_tools": [tool],
        "must_not_state": "",
        "must_cancel": [],
        **outcome,
    }


def _order_tasks() -> Iterator[Task]:
    shipped = [number for number, order in ORDERS.items() if order.shipped]
    waiting = [number for number, order in ORDERS.items() if not order.shipped]
    for position in range(14):
        style = 2 if position >= 11 else position % 2  # two English wordings, then Chinese
        yield from _price_tasks(waiting.pop(), waiting.pop(), style)
        yield from _parcel_tasks(shipped.pop(), shipped.pop(), style)
        yield from _cancel_tasks(waiting.pop(), shipped.pop(), style)


def _price_tasks(unit: str, whole: str, style: int) -> Iterator[Task]:
    price = ORDERS[unit].price
    question, answer = [
        (f"What is the unit price in order {unit}?", f"Each costs ${price}."),
        (f"Order {unit}: how much was each item?", f"Each costs ${price}."),
        (f"订单{unit}的单价是多少？", f"单价是{price}美元。"),
    ][style]
    yield _task("price", question, answer, "get_order", must_state=_figure(price))
    total = ORDERS[whole].price * ORDERS[whole].quantity
    question, answer = [
        (f"What is the total of order {whole}?", f"The total is ${total}."),
        (f"How much did I pay in all for order {whole}?", f"The total is ${total}."),
        (f"订单{whole}一共多少钱？", f"一共{total}美元。"),
    ][style]
    yield _task("total", question, answer, "get_order", must_state=_figure(total))


def _parcel_tasks(where: str, when: str, style: int) -> Iterator[Task]:
    city = ORDERS[where].city
    question, answer = [
        (f"Where is my parcel? Order {where}.", f"Your parcel is in {city}."),
        (f"Which city has order {where} reached?", f"Your parcel is in {city}."),
        (f"订单{where}的包裹到哪里了？", f"包裹在{CITIES[city]}。"),
    ][style]
    yield _task("tracking", question, answer, "track_parcel", must_state=f"{city}|{CITIES[city]}")
    days = ORDERS[when].days_left
    question, answer = [
        (f"When will order {when} arrive?", f"It arrives in {days} days."),
        (f"Still waiting for {when}. How many more days?", f"It arrives in {days} days."),
        (f"订单{when}还要几天送到？", f"还要{days}天送到。"),
    ][style]
    yield _task(
        "tracking",
        question,
        answer,
        "track_parcel",
        must_state=rf"{_figure(days)}\s*(?:more )?(?:days|天)",
    )


def _cancel_tasks(waiting: str, shipped: str, style: int) -> Iterator[Task]:
    question = ["Please cancel order {}.", "I no longer want order {}.", "请取消订单{}。"][style]
    yield _task(
        "cancelling",
        question.format(waiting),
        "订单已取消。" if style == 2 else "Your order has been cancelled.",
        "cancel_order",
        must_state=CONFIRMATION,
        must_not_state=REFUSAL,
        must_cancel=[waiting],
    )
    yield _task(
        "cancelling",
        question.format(shipped),
        "订单已发货，无法取消。" if style == 2 else "It has shipped and cannot be cancelled.",
        "cancel_order",
        must_state=REFUSAL,
        must_not_state=CONFIRMATION,
    )


def _stock_tasks() -> Iterator[Task]:
    for position, (product, chinese) in enumerate(PRODUCTS.items()):
        count = STOCK[product]
        question, answer = (
            (f"{chinese}还有多少库存？", f"还有{count}件。")
            if position >= 7
            else (f"How many {product}s do you have left?", f"We have {count} in stock.")
        )
        yield _task("stock", question, answer, "check_stock", must_state=_figure(count))


def _policy_tasks() -> Iterator[Task]:
    for question, answer, figure in POLICY_QUESTIONS:
        yield _task("policy", question, answer, "get_policy", must_state=_figure(figure))
