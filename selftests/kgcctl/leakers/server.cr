# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# An HTTP server that leaks. It is its own client, at its start and after each SIGUSR1, and keeps
# allocating, as a server does.
require "http/server"
require "./shop"

server = HTTP::Server.new do |context|
  first = context.request.query_params["first"].to_i
  1000.times { |number| Shop.serve(first + number) }
  context.response.print "thank you"
end
address = server.bind_unused_port
spawn { server.listen }

visit = ->do
  10.times { HTTP::Client.get("http://#{address}/?first=#{Shop.receipts.size}") }
  puts "pid=#{Process.pid}"
  STDOUT.flush
end
Signal::USR1.trap { visit.call }
visit.call
loop do
  200.times { |number| "GET /items/#{number} " * 20 }
  sleep 10.milliseconds
end
