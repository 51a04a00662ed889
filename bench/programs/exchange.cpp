// A stock exchange: parses orders from text, matches them by price and time, and rejects bad ones by throwing.
#include "workload.hpp"
#include <algorithm>
#include <charconv>
#include <deque>
#include <functional>
#include <iostream>
#include <list>
#include <map>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

struct Rejection : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Malformed : Rejection {
    explicit Malformed(std::string_view field) : Rejection("cannot read '" + std::string(field) + "'") {}
};

class Message {
    std::vector<std::pair<std::string_view, std::string_view>> fields;

public:
    explicit Message(std::string_view line) {
        while (!line.empty()) {
            auto field = line.substr(0, line.find('|'));
            auto equals = field.find('=');
            if (equals == field.npos) throw Malformed(field);
            fields.emplace_back(field.substr(0, equals), field.substr(equals + 1));
            line.remove_prefix(std::min(line.size(), field.size() + 1));
        }
    }

    template <class T = std::string_view> T get(std::string_view key) const {
        auto found = std::find_if(fields.begin(), fields.end(), [&](auto &field) { return field.first == key; });
        if (found == fields.end()) throw Malformed(key);
        std::string_view text = found->second;
        if constexpr (std::is_integral_v<T>) {
            T number{};
            auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
            if (error != std::errc() || end != text.data() + text.size()) throw Malformed(text);
            return number;
        } else {
            return T(text);
        }
    }
};

struct Order {
    long id;
    std::string trader;
    int price, quantity;
};

struct Trade {
    std::string buyer, seller;
    int price, quantity;
};

// The resting orders of one side of a book, best price first.
template <class Better> class Side {
    std::map<int, std::list<Order>, Better> levels;
    std::unordered_map<long, std::list<Order>::iterator> by_id;

public:
    void rest(Order order) {
        auto &queue = levels[order.price];
        auto position = queue.insert(queue.end(), std::move(order));
        by_id.emplace(position->id, position);
    }

    bool remove(long id) {
        auto entry = by_id.extract(id);
        if (!entry) return false;
        auto level = levels.find(entry.mapped()->price);
        level->second.erase(entry.mapped());
        if (level->second.empty()) levels.erase(level);
        return true;
    }

    template <class OnFill> void match(Order &incoming, OnFill on_fill) {
        while (incoming.quantity > 0 && !levels.empty() && !Better()(incoming.price, levels.begin()->first)) {
            Order &resting = levels.begin()->second.front();
            int quantity = std::min(incoming.quantity, resting.quantity);
            on_fill(resting, quantity);
            incoming.quantity -= quantity;
            if ((resting.quantity -= quantity) == 0) remove(resting.id);
        }
    }
};

struct Book {
    Side<std::greater<>> bids;
    Side<std::less<>> offers;
};

class Exchange {
    std::map<std::string, Book, std::less<>> books;
    std::vector<std::function<void(const Trade &)>> listeners;

    void publish(const Trade &trade) const {
        for (auto &listener : listeners) listener(trade);
    }

    template <class Own, class Other> void place(Order order, Own &own, Other &other, bool buys) {
        if (order.quantity <= 0) throw Rejection(order.trader + " orders nothing");
        other.match(order, [&](const Order &resting, int quantity) {
            auto [buyer, seller] = buys ? std::tie(std::as_const(order.trader), resting.trader)
                                        : std::tie(resting.trader, std::as_const(order.trader));
            publish({buyer, seller, resting.price, quantity});
        });
        if (order.quantity > 0) own.rest(std::move(order));
    }

public:
    explicit Exchange(const std::vector<std::string> &symbols) {
        for (auto &symbol : symbols) books.try_emplace(symbol);
    }

    void subscribe(std::function<void(const Trade &)> listener) { listeners.push_back(std::move(listener)); }

    void handle(const Message &message) {
        auto book = books.find(message.get("symbol"));
        if (book == books.end()) throw std::out_of_range("no such symbol");
        auto &[bids, offers] = book->second;
        auto action = message.get("action");
        auto id = message.get<long>("id");
        if (action == "cancel") {
            if (!bids.remove(id)) offers.remove(id);
            return;
        }
        Order order{id, message.get<std::string>("trader"), message.get<int>("price"), message.get<int>("quantity")};
        if (action == "buy") place(std::move(order), bids, offers, true);
        else if (action == "sell") place(std::move(order), offers, bids, false);
        else throw Malformed(action);
    }
};

// A line of the feed. One in a hundred has a byte spoilt.
std::string random_line(long id, const std::vector<std::string> &symbols, std::minstd_rand &random) {
    static const std::string firms[] = {"Ash", "Birch & Daughters Holdings", "Cedar", "Douglas Fir Pension Fund"};
    bool cancels = random() % 4 == 0;
    if (cancels) id -= random() % 200;
    std::string line = "id=" + std::to_string(id) + "|symbol=" + symbols[std::size_t(id) % symbols.size()];
    line += cancels ? "|action=cancel" : random() % 2 ? "|action=buy" : "|action=sell";
    if (!cancels) {
        line.append("|trader=").append(firms[random() % 4]).push_back('a' + random() % 26);
        line += "|price=" + std::to_string(1000 + id / 5000 + random() % 40);
        line += "|quantity=" + std::to_string(random() % 300);
    }
    if (random() % 100 == 0) line[random() % line.size()] = '?';
    return line;
}

int main() {
    const std::vector<std::string> symbols{"COAL", "CORN", "IRON", "SALT", "SILK", "TEA", "WOOL"};
    Exchange exchange(symbols);
    Digest digest;
    std::unordered_map<std::string, long> cash;
    std::deque<Trade> recent;
    exchange.subscribe([&](const Trade &trade) {
        cash[trade.buyer] -= long(trade.price) * trade.quantity;
        cash[trade.seller] += long(trade.price) * trade.quantity;
    });
    exchange.subscribe([&](const Trade &trade) {
        recent.push_back(trade);
        if (recent.size() > 16) recent.pop_front();
        auto add_volume = [](long sum, const Trade &each) { return sum + each.quantity; };
        digest.add(std::accumulate(recent.begin(), recent.end(), 0L, add_volume));
    });

    std::minstd_rand random(7);
    int rejected = 0, unknown = 0;
    for (long id = 1000; id < 600000; ++id) {
        try {
            exchange.handle(Message(random_line(id, symbols, random)));
        } catch (const Rejection &rejection) {
            ++rejected;
            digest.add(rejection.what());
        } catch (const std::logic_error &) {
            ++unknown;
        }
    }

    std::vector<std::pair<std::string, long>> ranking(cash.begin(), cash.end());
    std::sort(ranking.begin(), ranking.end(),
              [](auto &a, auto &b) { return std::tie(b.second, a.first) < std::tie(a.second, b.first); });
    for (auto &[trader, balance] : ranking) {
        digest.add(trader);
        digest.add(balance);
    }
    std::cout << rejected << " rejected, " << unknown << " unknown, " << digest << '\n';
}
