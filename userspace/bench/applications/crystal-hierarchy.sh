#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The compiler types a program and much of its standard library: a heap that only grows.
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../../../selftests/libgc/workloads/common.inc"
cat >main.cr <<'END'
require "http/server"
require "json"
require "yaml"
require "xml"

abstract class Shape
  include JSON::Serializable
  include YAML::Serializable
end

class Square < Shape
  getter side = 1
end

server = HTTP::Server.new do |context|
  square = Square.from_json(context.request.body.not_nil!)
  context.response << square.to_yaml << XML.parse("<side>#{square.side}</side>")
end
server.listen(8080)
END
crystal tool hierarchy --no-color -e '^Square$' main.cr | grep -o 'class S[a-z]*'
