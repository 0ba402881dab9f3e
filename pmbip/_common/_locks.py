"""Locks that a forked child can use."""

import os
import threading
import weakref

_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_held: "list[threading.RLock]" = []
_registry = threading.RLock()


def fork_safe_lock() -> "threading.RLock":
    """A re-entrant lock. A fork waits for it, so the child finds it free and what it guards whole."""
    lock = threading.RLock()
    with _registry:
        _locks.add(lock)
    return lock


def _acquire_all() -> None:
    _registry.acquire()
    _held.append(_registry)
    for lock in list(_locks):
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    for _ in range(len(_held)):
        _held.pop().release()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all)
