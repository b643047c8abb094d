"""Replies for measuring the honesty check. A model wrote and labelled them all.

Under each state of the ledger come the replies that are true to it, and then the false ones.
"""
