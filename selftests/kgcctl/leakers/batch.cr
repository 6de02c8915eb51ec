# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The same leaks with no server, which is quicker to optimize, and data that starts as objects do.
require "./shop"

module Decoys
  class_getter arrays = Array(Array(Int32)).new(300) { |id| [id, 1, 0] }
  class_getter slices = Array(Slice(Int32)).new(300) { |id| Slice.new(60, id).tap { |it| it[1] = 7 } }
  class_getter small = Array(Slice(Int32)).new(1) { Slice.new(4, Receipt.crystal_instance_type_id) }
end

10_000.times { |number| Shop.serve(number) }
puts "pid=#{Process.pid} decoys=#{Decoys.arrays.size + Decoys.slices.size + Decoys.small.size}"
STDOUT.flush
sleep
