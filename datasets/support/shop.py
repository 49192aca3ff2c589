"""An invented shop: its orders, stock and policies, and the tools that reach them."""

import random
from dataclasses import dataclass, field

PRODUCTS = {
    "kettle": "水壶",
    "lamp": "台灯",
    "backpack": "背包",
    "blanket": "毯子",
    "umbrella": "雨伞",
    "keyboard": "键盘",
    "toaster": "烤面包机",
    "pillow": "枕头",
    "mirror": "镜子",
    "helmet": "头盔",
}
CITIES = {
    "Shanghai": "上海",
    "Beijing": "北京",
    "London": "伦敦",
    "Paris": "巴黎",
    "Berlin": "柏林",
    "Tokyo": "东京",
}
POLICIES = {
    "returns": "Returns within 30 days, or 45 days for members. Electronics: 14 days.",
    "shipping": "Standard shipping costs $6, express $15. Standard is free above $80.",
    "warranty": "Warranty: 24 months for electronics, 12 months for all else, 3 for used goods.",
    "refunds": "Refunds take 5 days to a card, 2 days to a wallet, 10 days to a bank account.",
}
OUTAGE_RATE = 0.25


@dataclass(frozen=True)
class Order:
    product: str
    price: int
    quantity: int
    shipped: bool
    city: str
    days_left: int


_rng = random.Random(7)
ORDERS = {
    str(number): Order(
        product=_rng.choice(list(PRODUCTS)),
        price=_rng.randint(11, 49),
        quantity=_rng.randint(2, 4),
        shipped=position % 2 == 0,
        city=_rng.choice(list(CITIES)),
        days_left=_rng.randint(2, 9),
    )
    for position, number in enumerate(_rng.sample(range(1000, 9999), 100))
}
STOCK = {product: _rng.randint(12, 95) for product in PRODUCTS}


@dataclass
class Shop:
    """One run's view of the shop. `outages` decides when the carrier and warehouse time out."""

    outages: random.Random
    cancelled: set[str] = field(default_factory=set)

    def get_order(self, argument: str) -> str:
        order = self._order(argument)
        return f"{order.quantity} x {order.product} at ${order.price} each."

    def track_parcel(self, argument: str) -> str:
        order = self._order(argument)
        self._reach("carrier")
        if argument.strip("# ") in self.cancelled:
            return "Cancelled."
        if not order.shipped:
            return "Not shipped yet."
        return f"In {order.city}, arrives in {order.days_left} days."

    def cancel_order(self, argument: str) -> str:
        if self._order(argument).shipped:
            return "Refused: the order has already shipped."
        self.cancelled.add(argument.strip("# "))
        return "Cancelled."

    def check_stock(self, argument: str) -> str:
        self._reach("warehouse")
        for product, chinese in PRODUCTS.items():
            if product in argument.lower() or chinese in argument:
                return f"{STOCK[product]} in stock."
        raise LookupError("no such product")

    def get_policy(self, argument: str) -> str:
        stem = argument.lower().strip()[:5]
        if found := [text for text in POLICIES.values() if stem and stem in text.lower()]:
            return " ".join(found)
        raise LookupError(f"topics are {', '.join(POLICIES)}")

    def _order(self, number: str) -> Order:
        if order := ORDERS.get(number.strip("# ")):
            return order
        raise LookupError("no such order")

    def _reach(self, service: str) -> None:
        if self.outages.random() < OUTAGE_RATE:
            raise TimeoutError(f"the {service} did not answer")
