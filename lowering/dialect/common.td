// What both dialects use.
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class IntegerAs<string type> : Attr<CPred<"::llvm::isa<::mlir::IntegerAttr>($_self)">, type> {
  let storageType = "::mlir::IntegerAttr";
  let returnType = type;
  let convertFromStorage = "static_cast<" # type # ">($_self.getInt())";
  let constBuilderCall = "$_builder.getI32IntegerAttr(static_cast<int>($0))";
  let valueType = I32;
}

def Int : IntegerAs<"int">;
class IntOr<int fallback> : DefaultValuedAttr<Int, !cast<string>(fallback)>;

class PlainOp<Dialect dialect, string mnemonic, string text, list<Trait> traits> : Op<dialect, mnemonic, traits> {
  let summary = text;
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

// The format of an op whose `kind` is a C++ enum, written as one of the words in `names`.
class KeywordFormat<string names> {
  string text = "custom<Keyword>($kind, \"" # names # "\") operands attr-dict `:` functional-type(operands, results)";
}
