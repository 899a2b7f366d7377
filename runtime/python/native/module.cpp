// `tilewright._native`: `tw::Launcher` for Python. It sees only addresses, shapes and strides, so it is tied to no
// build of torch. tilewright/_native.pyi describes each function.
#include "runtime/python/native/objects.h"

#include <span>

#include "lowering/compile.h"
#include "runtime/devices/device.h"
#include "tilewright/error.h"
#include "tilewright/export.h"
#include "tilewright/launcher.h"

namespace tw::python {

/// The kernels that the package holds. Whoever links the module defines this.
std::vector<Kernel> bundled_kernels();

namespace {

using Arguments = std::span<PyObject* const>;

struct HeldKernel {
  static constexpr const char* capsule_name = "tilewright.Kernel";
  Kernel kernel;
  decltype(ExportedKernel::load) load;
};

struct Loaded {
  static constexpr const char* capsule_name = "tilewright.Loaded";
  Kernel kernel;
  Variant variant;
  DeviceOptions device;
  const Launcher* launcher = nullptr;  ///< Never unloaded: a captured CUDA graph may outlive every Python object.
};

/// A call with everything but its addresses.
struct Prepared {
  static constexpr const char* capsule_name = "tilewright.Prepared";
  const Launcher* launcher = nullptr;
  std::vector<Shape> shapes;
  std::vector<Shape> strides;
  std::vector<double> scalars;
  std::size_t workspace_bytes = 0;
  const driver::Gpu* gpu = nullptr;  ///< Null for the simulator.

  /// The result lasts until this thread's next call.
  [[nodiscard]] std::span<TensorView> views() const {
    thread_local std::vector<TensorView> views;
    views.resize(shapes.size());
    for (std::size_t i = 0; i < views.size(); ++i) views[i] = {nullptr, shapes[i], strides[i]};
    return views;
  }
};

template <class T> T named(PyObject* object, std::optional<T> (*parse)(std::string_view), const std::string& what) {
  const auto name = from_python<std::string>(object);
  if (const std::optional<T> value = parse(name)) return *value;
  throw Error(Error::Kind::BadInput, "there is no " + what + " named '" + name + "'");
}

Object describe_tensor(const TensorInfo& tensor) {
  return tuple(tensor.name, tensor.access != Access::Out, tensor.access != Access::In, tensor.optional,
               list(tensor.axes, [](const AxisInfo& axis) { return tuple(axis.extent, axis.plus); }), tensor.with);
}

Object describe_types(const TypeChoice& choice) {
  return tuple(name_of(choice.dtype), name_of(choice.weight_dtype),
               list(choice.tensors, [](DType type) { return name_of(type); }));
}

Object describe(const HeldKernel& held) {
  const Kernel& kernel = held.kernel;
  return tuple(capsule(held), kernel.name,
               list(kernel.extents, [](const ExtentInfo& it) { return tuple(it.name, it.dynamic, it.example); }),
               list(kernel.tensors, describe_tensor),
               list(kernel.scalars, [](const ScalarInfo& it) { return tuple(it.name, is_float(it.dtype)); }),
               list(kernel.parameters, [](std::string_view name) { return name; }), list(kernel.types, describe_types));
}

Object bundled(Arguments) {
  return list(bundled_kernels(), [](const Kernel& kernel) { return describe({kernel}); });
}

Object exported(Arguments arguments) {
  return list(load_export(from_python<std::string>(arguments[0])),
              [](const ExportedKernel& it) { return describe({it.kernel, it.load}); });
}

Object load(Arguments arguments) {
  const HeldKernel& held = inside<HeldKernel>(arguments[0]);
  Loaded loaded{.kernel = held.kernel,
                .variant = {.dtype = named(arguments[1], parse_dtype, "type"),
                            .weight_dtype = named(arguments[2], parse_dtype, "type"),
                            .extents = from_python<decltype(Variant::extents)>(arguments[3]),
                            .present = from_python<decltype(Variant::present)>(arguments[4])}};
  const auto settings = from_python<Settings>(arguments[5]);
  DeviceOptions& device = loaded.device = {.kind = DeviceKind::Sim};
  if (arguments[6] != Py_None) device = {.kind = DeviceKind::Gpu, .ordinal = from_python<int>(arguments[6])};
  if (arguments[7] != Py_None) device.arch = named(arguments[7], parse_arch, "architecture");
  {
    const WithoutInterpreter unlocked;
    loaded.launcher = new Launcher(held.load ? held.load(loaded.variant, device)
                                             : Launcher(held.kernel, loaded.variant, device, settings));
  }
  Object alignments = list(loaded.kernel.tensors, [&](const TensorInfo& tensor) {
    const bool absent = tensor.optional && !loaded.variant.present.contains(tensor.name);
    return absent ? 1 : loaded.launcher->alignment(&tensor - loaded.kernel.tensors.data());
  });
  return tuple(capsule(std::move(loaded)), std::move(alignments));
}

Object prepare(Arguments arguments) {
  const Loaded& loaded = inside<Loaded>(arguments[0]);
  Prepared prepared{.launcher = loaded.launcher,
                    .shapes = from_python<std::vector<Shape>>(arguments[1]),
                    .strides = from_python<std::vector<Shape>>(arguments[2])};
  prepared.strides.resize(prepared.shapes.size());
  if (loaded.device.kind == DeviceKind::Gpu) prepared.gpu = &driver::Gpu::open(loaded.device.ordinal);
  const auto given = from_python<std::map<std::string, double>>(arguments[3]);
  for (const ScalarInfo& scalar : loaded.kernel.scalars) {
    const auto found = given.find(scalar.name);
    prepared.scalars.push_back(found != given.end() ? found->second : scalar.default_value(loaded.variant));
  }
  const Call call{.tensors = prepared.views(), .scalars = prepared.scalars};
  const std::size_t bytes = prepared.workspace_bytes = loaded.launcher->workspace_bytes(call);
  Object settings = list(loaded.launcher->settings(call), [](const auto& it) { return tuple(it.first, it.second); });
  return tuple(capsule(std::move(prepared)), bytes, std::move(settings));
}

Object launch(Arguments arguments) {
  const Prepared& prepared = inside<Prepared>(arguments[0]);
  const std::span<TensorView> tensors = prepared.views();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    PyObject* address = PyList_GetItem(arguments[1], static_cast<Py_ssize_t>(i));
    if (address == nullptr) throw Raised{};
    tensors[i].data = PyLong_AsVoidPtr(address);
  }
  const Call call{tensors, prepared.scalars, PyLong_AsVoidPtr(arguments[2]), prepared.workspace_bytes,
                  PyLong_AsVoidPtr(arguments[3])};
  if (PyErr_Occurred() != nullptr) throw Raised{};
  // Torch's default stream is then that context's, and nothing would order the launch with it.
  if (call.stream == nullptr && prepared.gpu != nullptr && prepared.gpu->is_in_separate_context()) {
    throw Error(Error::Kind::BadInput,
                "this thread is in a CUDA context of its own, but kernels run only in the GPU's primary context and "
                "its green contexts");
  }
  {
    const WithoutInterpreter unlocked;
    prepared.launcher->launch(call);
  }
  return own(Py_NewRef(Py_None));
}

Object compile_to_ptx(Arguments arguments) {
  const Loaded& loaded = inside<Loaded>(arguments[0]);
  const Target target = runtime::compile_target(loaded.device).target;
  const auto program = loaded.kernel.trace(loaded.variant, from_python<Settings>(arguments[1]), target);
  return to_python(lowering::emit_ptx(lowering::lower(*program, {.target = target}), false));
}

template <Object (*function)(Arguments), int count>
PyObject* guarded(PyObject*, PyObject* const* arguments, Py_ssize_t given) {
  if (given != count) return PyErr_Format(PyExc_TypeError, "expected %d arguments, but got %zd", count, given);
  try {
    return function({arguments, count}).release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const Error& error) {
    const bool callers_fault = error.kind() == Error::Kind::BadInput || error.kind() == Error::Kind::Refused;
    return PyErr_Format(callers_fault ? PyExc_ValueError : PyExc_RuntimeError, "%s", error.what());
  } catch (const std::exception& error) {
    return PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
}

template <Object (*function)(Arguments), int count> PyMethodDef method(const char* name) {
  // The detour through `void (*)()` is how CPython asks for this cast.
  const auto erased = reinterpret_cast<void (*)()>(guarded<function, count>);
  return {name, reinterpret_cast<PyCFunction>(erased), METH_FASTCALL, nullptr};
}

}  // namespace
}  // namespace tw::python

PyMODINIT_FUNC PyInit__native() {  // NOLINT(bugprone-reserved-identifier): Python fixes the name.
  using namespace tw::python;
  static PyMethodDef methods[] = {method<bundled, 0>("bundled"),
                                  method<exported, 1>("exported"),
                                  method<load, 8>("load"),
                                  method<prepare, 4>("prepare"),
                                  method<launch, 4>("launch"),
                                  method<compile_to_ptx, 2>("compile_to_ptx"),
                                  {}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "tilewright._native", nullptr, -1, methods};
  PyObject* module = PyModule_Create(&definition);
  if (module != nullptr) PyModule_AddStringConstant(module, "version", std::string(tw::version()).c_str());
  return module;
}
