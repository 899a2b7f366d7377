#include "runtime/devices/gpu/stream.h"

namespace tw::driver {
namespace {

constexpr int capture_in_this_thread = 1;  // CU_STREAM_CAPTURE_MODE_THREAD_LOCAL

Owned create(Result (*make)(Handle*, unsigned), Result (*destroy)(Handle), const char* doing) {
  Handle handle = nullptr;
  require(make(&handle, 0), doing);
  return {handle, destroy};
}

Owned capture(const Stream& stream, const std::function<void()>& queue_work) {
  require(api().capture_begin(stream.handle(), capture_in_this_thread), "capturing a graph");
  Handle graph = nullptr;
  try {
    queue_work();
  } catch (...) {
    if (api().capture_end(stream.handle(), &graph) == 0) api().graph_destroy(graph);
    throw;
  }
  require(api().capture_end(stream.handle(), &graph), "capturing a graph");
  return {graph, api().graph_destroy};
}

Owned instantiate(const Owned& graph) {
  Handle executable = nullptr;
  require(api().graph_instantiate(&executable, graph.get(), 0), "instantiating a graph");
  return {executable, api().graph_executable_destroy};
}

}  // namespace

Stream::Stream() : handle_(create(api().stream_create, api().stream_destroy, "creating a stream")) {}

Event::Event() : handle_(create(api().event_create, api().event_destroy, "creating an event")) {}

void Event::record(const Stream& stream) const {
  require(api().event_record(handle_.get(), stream.handle()), "recording an event");
}

double Event::microseconds_since(const Event& start) const {
  require(api().event_synchronize(handle_.get()), "running a kernel");
  float milliseconds = 0;
  require(api().event_elapsed(&milliseconds, start.handle_.get(), handle_.get()), "reading a time");
  return milliseconds * 1000.0;
}

Graph::Graph(const Stream& stream, const std::function<void()>& queue_work)
    : handle_(instantiate(capture(stream, queue_work))) {}

void Graph::launch(const Stream& stream) const {
  require(api().graph_launch(handle_.get(), stream.handle()), "launching a graph");
}

}  // namespace tw::driver
