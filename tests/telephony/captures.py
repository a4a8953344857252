"""Made-up AMI events, in the order that Asterisk sends them."""

import json


class Capture:
    def __init__(self):
        self.events = [{"Event": "FullyBooted", "Privilege": "system,all"}]
        self._channels = {}

    def channel(self, name, linked=None, number="<unknown>", **headers):
        own = f"pbx-{1700000000 + len(self._channels)}.{len(self._channels)}"
        self._channels[own] = {
            "Channel": name,
            "CallerIDNum": number,
            "CallerIDName": "<unknown>",
            "Exten": "100",
            "Uniqueid": own,
            "Linkedid": linked or own,
        } | headers
        self.add("Newchannel", own)
        return own

    def add(self, name, channel=None, **headers):
        self.events.append({"Event": name, **self._channels.get(channel, {}), **headers})

    def ring(self, caller, phone, status="ANSWER"):
        """Through a pair of Local channels, which leave once the two ends are bridged."""
        linked = self._channels[caller]["Linkedid"]
        one = self.channel(f"Local/{phone}@staff-00000001;1", linked)
        two = self.channel(f"Local/{phone}@staff-00000001;2", linked)
        self.add("LocalBridge", LocalOneUniqueid=one, LocalTwoUniqueid=two)
        callee = self.channel(f"PJSIP/{phone}-0000000a", linked)
        for source, target in ((two, callee), (caller, one)):
            name = self._channels[target]["Channel"]
            self.add("DialEnd", source, DestUniqueid=target, DestChannel=name, DialStatus=status)
        if status == "ANSWER":
            self.bridge(caller, callee)
        self.hang_up(one, two, *([] if status == "ANSWER" else [callee]))
        return callee

    def bridge(self, *channels):
        for channel in channels:
            self.add("BridgeEnter", channel, BridgeUniqueid=f"bridge-{channels[0]}")

    def relink(self, channel, linked):
        self._channels[channel]["Linkedid"] = linked

    def hang_up(self, *channels):
        for channel in channels:
            self.add("Hangup", channel, **{"Cause": "16", "Cause-txt": "Normal Clearing"})

    def text(self):
        blocks = ("".join(f"{k}: {v}\r\n" for k, v in e.items()) + "\r\n" for e in self.events)
        return ("Asterisk Call Manager/9.0.0\r\n" + "".join(blocks)).encode()

    def json(self):
        return ("[\n" + ",\n".join(map(json.dumps, self.events)) + "\n]\n").encode()


def a_day():
    """A call that is transferred after a consultation, and then one that nobody answers."""
    capture = Capture()
    caller = capture.channel("PJSIP/trunk-00000001", number="+14155550100")
    first = capture.ring(caller, "201")
    consulting = capture.channel("PJSIP/201-00000003", number="201")
    second = capture.ring(consulting, "202")
    capture.hang_up(consulting)
    capture.relink(second, caller)
    capture.add(
        "AttendedTransfer",
        OrigTransfererUniqueid=first,
        SecondTransfererUniqueid=consulting,
        Result="Success",
    )
    capture.add("DTMFEnd", caller, Digit="4")
    capture.hang_up(first, caller, second)
    missed = capture.channel("PJSIP/trunk-00000009", number="anonymous")
    capture.ring(missed, "201", "BUSY")
    capture.hang_up(missed)
    return capture
