# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# A server that never forgets a request. It keeps allocating, as a server does.
module Audit
  class_getter trail = [] of Bytes

  def self.remember(request : String)
    entry = Bytes.new(1000)
    entry.copy_from(request.to_slice)
    trail << entry
  end
end

def render(number)
  "GET /items/#{number} " * 20
end

def serve(number)
  request = render(number)
  Audit.remember(request) if number < 20_000
end

20_000.times { |number| serve(number) }
puts "pid=#{Process.pid}"
STDOUT.flush
loop do
  200.times { |number| serve(20_000 + number) }
  sleep 10.milliseconds
end
