# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Three leaks, for server.cr and batch.cr.
class Session
  @visits : Int32? = 1
  @cart = Cart.new

  def initialize(@user : String)
  end
end

class Cart
  @items = 0
end

class Receipt
  def initialize(@number : Int32, @text : String)
  end
end

class Listener
  def initialize(@topic : String, @next : Listener?)
  end
end

module Shop
  class_getter sessions = {} of Int32 => Session
  class_getter receipts = [] of Receipt
  class_property listeners : Listener? = nil

  def self.serve(number)
    sessions[number] = Session.new("u" * 400)
    receipts << Receipt.new(number, "r" * 300)
    self.listeners = Listener.new("t" * 200, listeners)
  end
end
