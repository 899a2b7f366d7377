// What both dialects use.
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Int : Attr<CPred<"::llvm::isa<::mlir::IntegerAttr>($_self)">, "an integer"> {
  let storageType = "::mlir::IntegerAttr";
  let returnType = "int";
  let convertFromStorage = "static_cast<int>($_self.getInt())";
  let constBuilderCall = "$_builder.getI32IntegerAttr($0)";
  let valueType = I32;
}
class IntOr<int fallback> : DefaultValuedAttr<Int, !cast<string>(fallback)>;

// A C++ enum, written as the word that dialect/keywords.h gives it.
class Keyword<string cpp> : AttrOrTypeParameter<cpp, "a keyword"> {
  let parser = "::tw::lowering::parse_keyword<" # cpp # ">($_parser)";
  let printer = "$_printer << ::tw::lowering::keyword($_self)";
}

// An attribute that holds one C++ value, which its ops take and give as such.
class ValueAttr<Dialect dialect, string name, string word, AttrOrTypeParameter value> : AttrDef<dialect, name> {
  let mnemonic = word;
  let parameters = (ins value:$value);
  let assemblyFormat = "`<` $value `>`";
  let returnType = value.cppType;
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = dialect.cppNamespace # "::" # name # "Attr::get($_builder.getContext(), $0)";
}

class PlainOp<Dialect dialect, string mnemonic, string text, list<Trait> traits> : Op<dialect, mnemonic, traits> {
  let summary = text;
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

// The format of an op whose `kind` is a keyword.
defvar kindFirst = "custom<Kind>($kind) operands attr-dict `:` functional-type(operands, results)";

// The resources are declared in dialect/enums.h.
def Registers : Resource<"::tw::lowering::Registers">;
def Order : Resource<"::tw::lowering::Order">;

// An op that waits, fences or signals: it stays where it is, and nothing is merged across it.
def Orders : MemoryEffects<[MemWrite<Order>]>;
