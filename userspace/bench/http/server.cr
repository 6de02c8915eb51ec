# SPDX-License-Identifier: GPL-2.0 OR MIT
# A catalogue held in memory. A request gets a random product and three related ones as JSON, and
# one in 16 replaces another product. It prints its port once it is ready.
require "http/server"
require "json"

class Product
  include JSON::Serializable

  getter id : Int32
  getter name : String
  getter description : String
  getter tags : Array(String)
  getter prices : Array(Int32)

  def initialize(@id, revision : Int32)
    @name = "product-#{id}"
    @description = "Revision #{revision} of product #{id}, as its maker describes it"
    @tags = Array.new(3) { |i| "tag-#{(id + i) % 1000}" }
    @prices = Array.new(4) { |i| id + i }
  end

  def intact?(key)
    name == key && tags.last == "tag-#{(id + 2) % 1000}" && prices.last == id + 3
  end
end

entries = ARGV[0].to_i
random = Random.new(1)
cache = Hash(String, Product).new
entries.times { |id| cache["product-#{id}"] = Product.new(id, 0) }

served = 0
server = HTTP::Server.new do |context|
  products = Array.new(4) do
    key = "product-#{random.rand(entries)}"
    cache[key].tap { |product| abort "#{key} is damaged" unless product.intact?(key) }
  end
  if (served += 1) % 16 == 0
    id = random.rand(entries)
    cache["product-#{id}"] = Product.new(id, served)
  end
  context.response.content_type = "application/json"
  context.response.print({query: context.request.query_params["q"], products: products}.to_json)
end
puts server.bind_unused_port("127.0.0.1").port
STDOUT.flush
server.listen
