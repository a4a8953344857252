"""Admission by measured headroom, on a virtual clock."""

import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from media_gateway.headroom import (
    BUSIEST,
    BUSIEST_ON_A_FULL_MACHINE,
    FEWEST_CALLS,
    FULL_MACHINE,
    Headroom,
    LoadSample,
)

BEAT = 0.5


class Machine:
    """A gateway whose loop is runnable for `cost` of the time for each call.

    A call also takes `share` of the machine once it is six seconds old, and 0.7 of that before.
    """

    def __init__(self, cost, calls=0, share=0, others=0):
        self.share, self.others, self.held = share, others, [calls] * 20
        self.headroom, self.cost, self.calls = Headroom(reply_budget=2), cost, calls
        self.now = self.runnable = self.spare = 0

    def run(self, seconds, arriving=0, reply=None):
        for _ in range(round(seconds / BEAT)):
            self.calls = int(max(self.calls, min(self.calls + arriving, self.headroom.limit)))
            self.now += BEAT
            self.runnable += BEAT * min(1, self.cost * self.calls)
            self.held.append(self.calls)
            used = self.others + self.share * (0.7 * self.calls + 0.3 * self.held[-12])
            self.spare += BEAT * max(0, 1 - used)
            if reply:
                self.headroom.replied(self.now, reply)
            self.headroom.note(LoadSample(self.now, self.calls, self.runnable, self.spare))
        return self.headroom.limit


@given(st.floats(0.002, 0.03), st.integers(1, 10))
def test_a_rush_of_calls_stops_near_what_the_loop_can_carry(cost, arriving):
    machine = Machine(cost)
    machine.run(200, arriving)
    assert BUSIEST - cost <= machine.calls * cost <= BUSIEST * 1.25


@given(st.floats(0.004, 0.01), st.integers(1, 5))
def test_a_rush_stops_before_the_machine_is_full_though_new_calls_cost_less(share, arriving):
    machine = Machine(share / 2, share=share)
    machine.run(200, arriving)
    assert FULL_MACHINE - share <= machine.calls * share < 0.95


def test_a_machine_that_other_programs_fill_still_takes_some_calls():
    machine = Machine(0.005, others=1)
    machine.run(60, arriving=1)
    assert machine.calls == pytest.approx(BUSIEST_ON_A_FULL_MACHINE / 0.005, abs=1)


def test_a_burst_of_work_on_a_half_busy_machine_turns_no_call_away():
    machine = Machine(0.005, calls=50, share=0.01)
    machine.run(10)
    machine.others = 0.45
    assert machine.run(1.5) > machine.calls
    assert machine.run(1.5) < machine.calls


def test_the_limit_follows_other_programs_load_down_and_up_again():
    machine = Machine(0.004, calls=50)
    alone = machine.run(3)
    machine.cost *= 4
    assert machine.run(3) == pytest.approx(alone / 4)
    machine.cost /= 4
    assert machine.run(3) == pytest.approx(alone)


def test_a_loop_that_is_busy_with_something_else_still_takes_a_few_calls():
    assert Machine(1, calls=1).run(3) == FEWEST_CALLS


def test_no_call_is_added_while_replies_are_slow():
    machine = Machine(0.001, calls=3)
    assert machine.run(10, reply=0.4) > 100
    assert machine.run(5, reply=1.2) == 3
    assert machine.run(10, reply=0.4) > 100


def test_one_slow_reply_is_no_overload():
    assert Machine(0.001, calls=3).run(BEAT, reply=5) > 100


def test_a_gateway_whose_slow_calls_have_ended_takes_one_and_later_any():
    machine = Machine(0.001, calls=3)
    machine.run(5, reply=1.2)
    machine.calls = 0
    assert (machine.run(1), machine.run(10)) == (1, math.inf)


def test_the_kernel_counts_at_least_the_time_that_the_thread_has_run():
    ran = time.thread_time()
    # The kernel adds a running thread's time up when it leaves the core.
    time.sleep(0.001)
    assert LoadSample.take(0).runnable >= ran
