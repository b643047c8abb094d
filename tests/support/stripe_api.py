"""A stateful stand-in for Stripe's refunds, idempotency keys, disputes and events."""

import itertools
import json
import threading
import time
from urllib.parse import parse_qsl, urlsplit

import stripe

KEY = "sk_test_loopback"
SECRET = "whsec_loopback"
OVER = ("won", "prevented", "warning_closed")
FAILED = ("failed", "canceled")


def _error(status, code, kind="invalid_request_error"):
    return status, {"error": {"type": kind, "code": code, "message": f"It failed: {code}."}}


class StripeAPI:
    """`faults` holds what happens to the next refund requests, one each:

    drop_reply, drop_request, 500, 500_after_paying, 429, 529, 401, in_use, changed, refuse,
    pending, ok, or a function that is called between paying and answering.
    """

    def __init__(self):
        self.lock = threading.RLock()
        self.charges = {}
        # By payment, what differs from a card payment in dollars that was captured in full:
        # `currency`, `captured` and `method`.
        self.details = {}
        self.refunds = []
        self.disputes = {}
        self.keys = {}
        self.faults = []
        self.posts = []
        self.readable = True
        # The lists that a restricted key may not read, such as "disputes".
        self.forbidden = set()
        self._ids = itertools.count(1)

    def paid_out(self, payment=None):
        """A refund with no reason is the release of what was not captured."""
        live = (r for r in self.refunds if r["status"] not in FAILED and r.get("reason", "given"))
        return sum(r["amount"] for r in live if payment in (None, r["payment_intent"], r["charge"]))

    def add_refund(self, payment, amount, status="succeeded", metadata=None, reason="duplicate"):
        by_intent = payment.startswith("pi_")
        refund = {
            "id": f"re_{next(self._ids)}",
            "object": "refund",
            "created": int(time.time()),
            "amount": amount,
            "currency": self.details.get(payment, {}).get("currency", "usd"),
            "reason": reason,
            "status": status,
            "payment_intent": payment if by_intent else None,
            "charge": f"ch_of_{payment}" if by_intent else payment,
            "metadata": metadata or {},
        }
        self.refunds.append(refund)
        return refund

    def set_dispute(self, payment, status, refundable=False):
        dispute = {"id": f"dp_{payment}", "object": "dispute", "payment_intent": payment}
        dispute["is_charge_refundable"] = refundable
        self.disputes[dispute["id"]] = {**dispute, "charge": "ch_other", "status": status}
        return self.disputes[dispute["id"]]

    def forget_keys(self):
        self.keys.clear()

    def event(self, kind, subject, created=None):
        event = {"id": f"evt_{next(self._ids)}", "type": kind, "data": {"object": subject}}
        return json.dumps({**event, "created": created or int(time.time())})

    def thin_event(self, kind, subject):
        related = {"id": subject["id"], "type": subject["object"], "url": "/v1/not/followed"}
        event = {"id": f"evt_{next(self._ids)}", "object": "v2.core.event", "type": f"v1.{kind}"}
        return json.dumps({**event, "created": "2026-01-01T00:00:00Z", "related_object": related})

    @staticmethod
    def signature(body, at=None, secret=SECRET):
        return stripe.WebhookSignature.generate_signature_header(
            payload=body, secret=secret, timestamp=at or int(time.time())
        )

    def next_fault(self):
        return self.faults.pop(0) if self.faults else "ok"

    def handle(self, http):
        if http.headers.get("Authorization") != f"Bearer {KEY}":
            return http.answer(*_error(401, None))
        if http.command == "GET":
            with self.lock:
                return http.answer(*(self._read(http.path) if self.readable else _error(500, None)))
        with self.lock:
            form, key = dict(parse_qsl(http.body.decode())), http.headers["Idempotency-Key"]
            self.posts.append((key, form))
            fault = self.next_fault()
            answer = self._create(key, form, fault)
        if callable(fault):
            fault()
        return None if fault in ("drop_reply", "drop_request") else http.answer(*answer)

    def _create(self, key, form, fault):
        uncached = {
            "drop_request": None,
            "429": _error(429, "rate_limit"),
            "529": _error(529, None, "api_error"),
            "401": _error(401, None),
            "in_use": _error(409, "idempotency_key_in_use"),
            "changed": _error(400, None, "idempotency_error"),
        }
        if fault in uncached:
            return uncached[fault]
        if key in self.keys:
            first_form, answer = self.keys[key]
            replay = (*answer, {"Idempotent-Replayed": "true"})
            return replay if first_form == form else uncached["changed"]
        answer = _error(500, None, "api_error") if fault == "500" else self._execute(form, fault)
        if fault == "500_after_paying":
            answer = _error(500, None, "api_error")
        # A copy: a replay repeats the first answer, whatever has become of the refund.
        self.keys[key] = form, json.loads(json.dumps(answer))
        return answer

    def _execute(self, form, fault):
        payment = form.get("payment_intent") or form["charge"]
        if payment not in self.charges:
            return _error(404, "resource_missing")
        dispute, charge = self.disputes.get(f"dp_{payment}"), self._charge(payment)
        if dispute and not (dispute["is_charge_refundable"] or dispute["status"] in OVER):
            return _error(400, "charge_disputed")
        if (charge["payment_method_details"]["type"] == "card") == ("instructions_email" in form):
            return _error(400, "parameter_invalid")
        if fault == "refuse":
            return _error(400, "charge_not_refundable")
        if int(form["amount"]) > charge["amount_captured"] - self.paid_out(payment):
            return _error(400, "amount_too_large")
        metadata = {k[9:-1]: value for k, value in form.items() if k.startswith("metadata[")}
        status = "pending" if fault == "pending" else "succeeded"
        return 200, dict(self.add_refund(payment, int(form["amount"]), status, metadata))

    def _charge(self, payment):
        details, amount = self.details.get(payment, {}), self.charges[payment]
        captured = details.get("captured", amount)
        return {
            "id": f"ch_of_{payment}" if payment.startswith("pi_") else payment,
            "object": "charge",
            "amount": amount,
            "amount_captured": captured,
            "captured": captured > 0,
            "currency": details.get("currency", "usd"),
            "payment_intent": payment if payment.startswith("pi_") else None,
            "payment_method_details": {"type": details.get("method", "card")},
            "status": "succeeded",
        }

    def _intent(self, payment, expand):
        charge = self._charge(payment)
        return {
            "id": payment,
            "object": "payment_intent",
            "amount": charge["amount"],
            "amount_received": charge["amount_captured"],
            "currency": charge["currency"],
            "latest_charge": charge if expand == "latest_charge" else charge["id"],
            "status": "succeeded" if charge["captured"] else "requires_capture",
        }

    def _read(self, address):
        parts = urlsplit(address)
        query, name = dict(parse_qsl(parts.query)), parts.path.rpartition("/")[2]
        if name in self.forbidden:
            return _error(403, None)
        if query.keys() == {"limit"}:
            return 200, {"object": "list", "url": parts.path, "data": [], "has_more": False}
        if name in self.disputes:
            return 200, self.disputes[name]
        if parts.path.startswith("/v1/payment_intents/") and name in self.charges:
            return 200, self._intent(name, query.get("expand[0]"))
        if parts.path.startswith("/v1/charges/") and name.removeprefix("ch_of_") in self.charges:
            return 200, self._charge(name.removeprefix("ch_of_"))
        if found := [refund for refund in self.refunds if refund["id"] == name]:
            return 200, found[0]
        if name == "disputes":
            rows = [d for d in self.disputes.values() if d["payment_intent"] in query.values()]
            return 200, {"object": "list", "url": "/v1/disputes", "data": rows, "has_more": False}
        if name != "refunds":
            return _error(404, "resource_missing")
        field = "payment_intent" if "payment_intent" in query else "charge"
        rows = [refund for refund in reversed(self.refunds) if refund[field] == query[field]]
        if after := query.get("starting_after"):
            rows = rows[[refund["id"] for refund in rows].index(after) + 1 :]
        limit = int(query.get("limit", 10))
        page = {"data": rows[:limit], "has_more": len(rows) > limit}
        return 200, {"object": "list", "url": "/v1/refunds", **page}
