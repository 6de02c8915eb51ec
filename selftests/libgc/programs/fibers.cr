# SPDX-License-Identifier: GPL-2.0 OR MIT
# Each fiber keeps a list on its own stack alone while the others make garbage.
class Node
  getter text : String, rest : Node?

  def initialize(@text, @rest)
  end
end

totals = Channel(Int32).new
16.times do |id|
  spawn do
    list = nil
    500.times do |i|
      list = Node.new((id * i).to_s, list)
      Array.new(200) { |n| "garbage #{n}" }
      Fiber.yield
    end
    total = 0
    while list
      total += list.text.to_i
      list = list.rest
    end
    totals.send(total)
  end
end
puts (1..16).sum { totals.receive }
