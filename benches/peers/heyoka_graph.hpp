// Reads the graph that graph.py writes, and turns it into heyoka's expressions.
#pragma once
#include <heyoka/heyoka.hpp>

#include <cmath>
#include <iostream>
#include <string>
#include <vector>

namespace hy = heyoka;

// Operands are indices of earlier nodes. 'n' number, 'v' state a, 't' time, '^' a to the power `value`.
struct Node { char op; int a, b; double value; };
// `program` lists the nodes that `stop` and `set` need, in order of evaluation.
struct Event { int zero, direction, stop; std::vector<int> program; std::vector<std::pair<int, int>> set; };

struct Graph { std::vector<Node> nodes; std::vector<double> initial; std::vector<int> rates; std::vector<Event> events; double until; };
// An expression for each node, and the rate of each state.
struct Equations { std::vector<hy::expression> ex; std::vector<std::pair<hy::expression, hy::expression>> system; };

template <class T> static T apply(const Node &n, const std::vector<T> &v) {
    using std::cos, std::exp, std::pow, std::sin, std::sqrt, std::tanh;
    switch (n.op) {
        case '+': return v[n.a] + v[n.b];
        case '-': return v[n.a] - v[n.b];
        case '*': return v[n.a] * v[n.b];
        case '/': return v[n.a] / v[n.b];
        case '^': return pow(v[n.a], n.value);
        case 's': return sin(v[n.a]);
        case 'c': return cos(v[n.a]);
        case 'e': return exp(v[n.a]);
        case 'q': return sqrt(v[n.a]);
        case 'h': return tanh(v[n.a]);
        default: return T(n.value);
    }
}

static Graph read_graph() {
    size_t node_count, state_count, event_count;
    double until;
    std::cin >> node_count >> state_count >> event_count >> until;
    std::vector<Node> nodes(node_count);
    for (auto &n : nodes) std::cin >> n.op >> n.a >> n.b >> n.value;
    std::vector<double> initial(state_count);
    std::vector<int> rates(state_count);
    for (size_t i = 0; i < state_count; ++i) std::cin >> initial[i] >> rates[i];
    std::vector<Event> events(event_count);
    for (auto &e : events) {
        size_t program_size, set_size;
        std::cin >> e.zero >> e.direction >> e.stop >> program_size >> set_size;
        e.program.resize(program_size), e.set.resize(set_size);
        for (auto &i : e.program) std::cin >> i;
        for (auto &[state, node] : e.set) std::cin >> state >> node;
    }
    return {nodes, initial, rates, events, until};
}

static Equations equations_of(const std::vector<Node> &nodes, const std::vector<int> &rates) {
    auto variable = [](size_t i) { return hy::expression("x" + std::to_string(i)); };
    std::vector<hy::expression> ex;
    for (auto &n : nodes) ex.push_back(n.op == 'v' ? variable(n.a) : n.op == 't' ? hy::time : apply(n, ex));
    std::vector<std::pair<hy::expression, hy::expression>> system;
    for (size_t i = 0; i < rates.size(); ++i) system.emplace_back(variable(i), ex[rates[i]]);
    return {std::move(ex), std::move(system)};
}
