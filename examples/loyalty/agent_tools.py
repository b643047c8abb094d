from support_agent.tools import AddedTool

POINTS = {"U-117": 420}

TOOLS = [
    AddedTool(
        "loyalty_points",
        "Read a customer's loyalty points.",
        {
            "type": "object",
            "properties": {"customer_id": {"type": "string"}},
            "required": ["customer_id"],
            "additionalProperties": False,
        },
        lambda customer_id: {"points": POINTS.get(customer_id, 0)},
        read_only=True,
        customer_argument="customer_id",
    )
]
