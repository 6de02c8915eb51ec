# SPDX-License-Identifier: GPL-2.0 OR MIT
"""usage: drive-spec.py PID

Uses every operation of uapi/kgc.yaml through the kernel's generic client, on an attached
`subject graph`, and compares the specification's names with those that kgcctl has from the headers.
"""
import json
import os
import select
import subprocess
import sys

SOURCE = os.environ['KGC_CACHE'] + '/linux-source'
sys.path.insert(0, SOURCE + '/tools/net/ynl')
from lib import YnlFamily

pid = int(sys.argv[1])
ynl = YnlFamily('uapi/kgc.yaml', SOURCE + '/Documentation/netlink/genetlink.yaml')


def kgcctl(*args):
    return json.loads(subprocess.check_output(['kgcctl', *args, str(pid), '--json']))


def dashed(names):
    return [name.replace('_', '-') for name in names]


def post(name, values):
    """A request whose notification may overtake its acknowledgement, which ynl.do() cannot bear."""
    ynl.sock.send(ynl._encode_message(ynl.ops[name], values, [], 1))


def receive(*names):
    """The next notification that has one of those names; those before it are dropped."""
    while True:
        ynl.check_ntf()
        while ynl.async_msg_queue:
            notification = ynl.async_msg_queue.pop(0)
            if notification['name'] in names:
                return notification['msg']
        assert select.select([ynl.sock], [], [], 60)[0], f'none of {names}'


assert ynl.do('module-get', {})['harvest'] in ('helper', 'unmap')

ynl.do('set', {'pid': pid, 'options': {'workers': 3, 'concurrent': 'never'}})
heap, ours = ynl.do('get', {'pid': pid}), kgcctl('stat')
assert heap['options']['workers'] == 3 and heap['comm'] == 'subject'
assert list(heap['options'].values()) == list(ours['options'].values())
assert heap['pauses'].pop('auto') == 0
for nest in 'stats', 'pauses', 'options':
    assert list(heap[nest]) == dashed(ours[nest]), nest
assert heap['id'] in [each['id'] for each in ynl.dump('get', {})]

reader, writer = os.pipe()
post('walk', {'id': heap['id'], 'pipe': writer, 'in-place': True})
assert 'error' not in receive('done-ntf')
os.close(writer)
with open(reader, 'rb') as recording:
    assert recording.read().startswith(b'kgc recording\n')

post('collect', {'pid': pid, 'kind': 'full'})
assert receive('done-ntf')['pause']['kind'] == 'full'
rows = [each['row'] for each in ynl.dump('census', {'pid': pid})[1:]]
assert any(row['size'] == 48 and row['objects'] == 5000 for row in rows)

ynl.do('subscribe', {})
ours, event = kgcctl('collect'), receive('pause-ntf')
assert event['pid'] == pid and 'span' not in event
assert event['pause'] == dict(zip(dashed(ours['pause']), ours['pause'].values()))
assert [each['phase'] for each in event['phase']] == dashed(each['phase'] for each in ours['phases'])

ynl.do('subscribe', {'pid': pid, 'timeline': True})
kgcctl('collect')
events = receive('pause-ntf'), receive('pause-ntf')
assert any(span['phase'] == 'trace' for event in events for span in event.get('span', []))
