# SPDX-License-Identifier: GPL-2.0 OR MIT
"""usage: check-spec.py

Compares uapi/kgc.yaml with the headers, and with the policy that the loaded module enforces.
"""
import re
import socket
import struct
from pathlib import Path

import yaml

NETLINK_GENERIC, GENL_ID_CTRL, CTRL_CMD_GETPOLICY = 16, 16, 10
NLM_F_DUMP_REQUEST, NLMSG_DONE = 0x301, 3
CTRL_ATTR_FAMILY_NAME, CTRL_ATTR_POLICY, CTRL_ATTR_OP_POLICY = 2, 8, 9
MODES = {'do': 1, 'dump': 2}
TYPE, MIN, MAX, NESTED_POLICY = 1, 4, 5, 8
TYPES = {1: 'flag', 4: 'u32', 5: 'u64', 13: 'nest'}

spec = yaml.safe_load(Path('uapi/kgc.yaml').read_text())
sets = {each['name']: each['attributes'] for each in spec['attribute-sets']}
operations = spec['operations']['list']
headers = ''.join(path.read_text() for path in sorted(Path('uapi/kgc').glob('*.h')))
headers = re.sub(r'/\*.*?\*/', '', headers, flags=re.DOTALL)


def dashed(names):
    return [name.lower().replace('_', '-') for name in names]


def names(entries):
    assert not any('value' in entry for entry in entries), 'numbers must follow from the order'
    return [entry['name'] for entry in entries]


def numbered(entries):
    """Each entry is a name and its value, or nothing if that follows from the one before."""
    number = 0
    return {(number := int(value or number + 1)): name for name, value in entries}


by_number = numbered((each, each.get('value')) for each in operations)


def listed(macro, column=1):
    entries = re.search(rf'#define {macro}\(X\)(.*?)\n\n', headers, re.DOTALL)[1]
    return dashed(entry[column] for entry in re.findall(r'X\((\w+), "(.*?)"', entries))


def enumerated(prefix, first):
    body = re.search(rf'enum \w+ {{(\s*{prefix}.*?)}}', headers, re.DOTALL)[1]
    entries = [entry for entry in re.findall(rf'\b{prefix}(\w+)(?: = (\w+))?,', body)
               if entry[0] != 'MAX']
    assert int(entries[0][1] or 0) == first and not any(value for _, value in entries[1:]), prefix
    return dashed(name for name, _ in entries)


def defined(macro):
    return re.search(rf'#define {macro} "?(\w+)', headers)[1]


def check_headers():
    assert defined('KGC_FAMILY_NAME') == spec['name']
    assert int(defined('KGC_FAMILY_VERSION')) == spec.get('version', 1)
    ours = numbered(re.findall(r'\tKGC_CMD_(\w+)(?: = (\d+))?,', headers))
    assert list(ours) == list(by_number)
    assert dashed(ours.values()) == [each['name'] for each in operations]
    assert {each['name']: each['entries'] for each in spec['definitions']} == {
        'pause-kind': listed('KGC_PAUSE_KINDS'),
        'cause': listed('KGC_CAUSES'),
        'reliance': listed('KGC_RELIANCES'),
        'memory-source': listed('KGC_MEMORY_SOURCES', 0),
        'phase-id': listed('KGC_PHASES'),
        'check': listed('KGC_CHECKS', 0),
        'cycle': enumerated('KGC_CYCLE_', 0),
        'concurrency': enumerated('KGC_CONCURRENT_', 0),
        'scan': enumerated('KGC_SCAN_', 0),
        'stop-reason': listed('KGC_STOP_REASONS'),
    }
    assert {name: names(entries) for name, entries in sets.items()} == {
        'kgc': enumerated('KGC_A_', 1),
        'stats': listed('KGC_STAT_FIELDS'),
        'pauses': listed('KGC_PAUSE_KINDS'),
        'causes': listed('KGC_CAUSES'),
        'options': listed('KGC_OPTION_FIELDS'),
        'row': listed('KGC_ROW_FIELDS'),
        'pause': listed('KGC_PAUSE_FIELDS'),
        'phase': listed('KGC_PHASE_FIELDS'),
        'span': listed('KGC_SPAN_FIELDS'),
        'failure': listed('KGC_FAILURE_FIELDS'),
        'stop': listed('KGC_STOP_FIELDS'),
    }
    assert all(each['type'] == 'u64' for name in sets.keys() - {'kgc'} for each in sets[name])


def attributes(data):
    found = {}
    while data:
        length, kind = struct.unpack_from('HH', data)
        found[kind & 0x3fff] = data[4:length]
        data = data[(length + 3) & ~3:]
    return found


def numbers(data):
    return {kind: int.from_bytes(value, 'little') for kind, value in attributes(data).items()}


def policy_messages():
    """The generic client does not know the policy's nests, whose types are numbers."""
    request = struct.pack('BBxxHH4s', CTRL_CMD_GETPOLICY, 1, 8, CTRL_ATTR_FAMILY_NAME, b'kgc')
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as sock:
        sock.send(struct.pack('IHH8x', 16 + len(request), GENL_ID_CTRL, NLM_F_DUMP_REQUEST) + request)
        data = b''
        while True:
            data = data or sock.recv(65536)
            length, kind = struct.unpack_from('IH', data)
            if kind == NLMSG_DONE:
                return
            assert kind == GENL_ID_CTRL, data[:length]
            yield attributes(data[20:length])
            data = data[(length + 3) & ~3:]


def enforced(policies, index):
    return {number: (TYPES[rule[TYPE]], rule.get(MIN), rule.get(MAX),
                     enforced(policies, rule.get(NESTED_POLICY)))
            for number, rule in policies.get(index, {}).items()}


def specified(set_name, allowed):
    rules = {}
    for number, each in enumerate(sets[set_name], 1):
        if each['name'] not in allowed:
            continue
        limits = {'u32': {'min': 0, 'max': 2**32 - 1}, 'u64': {'min': 0, 'max': 2**64 - 1}}
        checks = limits.get(each['type'], {}) | each.get('checks', {})
        nest = each.get('nested-attributes')
        rules[number] = (each['type'], checks.get('min'), checks.get('max'),
                         specified(nest, names(sets[nest])) if nest else {})
    return rules


def check_policy():
    commands, policies = {}, {}
    for message in policy_messages():
        for command, modes in attributes(message.get(CTRL_ATTR_OP_POLICY)).items():
            commands[command] = numbers(modes)
        for index, rules in attributes(message.get(CTRL_ATTR_POLICY)).items():
            for number, rule in attributes(rules).items():
                policies.setdefault(index, {})[number] = numbers(rule)

    for command, operation in by_number.items():
        # Both modes share one policy; a dump of `get` refuses its attributes itself.
        mode = 'do' if 'do' in operation else 'dump'
        allowed = operation.get(mode, {}).get('request', {}).get('attributes', [])
        index = commands.pop(command, {}).get(MODES[mode])
        assert enforced(policies, index) == specified('kgc', allowed), operation['name']
    assert not commands


check_headers()
check_policy()
