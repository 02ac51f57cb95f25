import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jetbrains.kotlin.cli.common.messages.MessageCollector;
import org.jetbrains.kotlin.cli.jvm.compiler.EnvironmentConfigFiles;
import org.jetbrains.kotlin.cli.jvm.compiler.KotlinCoreEnvironment;
import com.intellij.openapi.util.Disposer;
import com.intellij.psi.PsiErrorElement;
import com.intellij.psi.util.PsiTreeUtil;
import org.jetbrains.kotlin.config.CommonConfigurationKeys;
import org.jetbrains.kotlin.config.CompilerConfiguration;
import org.jetbrains.kotlin.psi.KtPsiFactory;

/** A syntax oracle for Kotlin: kotlinc's parser, as a file or a script. toolchains.py starts it. */
public class KotlinSyntax {
    public static void main(String[] arguments) throws IOException {
        var configuration = new CompilerConfiguration();
        configuration.put(CommonConfigurationKeys.MESSAGE_COLLECTOR_KEY, MessageCollector.Companion.getNONE());
        var environment = KotlinCoreEnvironment.createForProduction(
            Disposer.newDisposable(), configuration, EnvironmentConfigFiles.JVM_CONFIG_FILES);
        var factory = new KtPsiFactory(environment.getProject(), false);
        var paths = new BufferedReader(new InputStreamReader(System.in));
        for (String path; (path = paths.readLine()) != null; ) {
            // kotlinc changes line endings before it parses.
            var text = Files.readString(Path.of(path)).replaceAll("\r\n?", "\n");
            var isFile = verdict(factory, "Text.kt", text).equals("ok");
            System.out.println(isFile ? "ok" : verdict(factory, "Text.kts", text));
        }
        System.exit(0);
    }

    private static String verdict(KtPsiFactory factory, String name, String text) {
        try {
            var error = PsiTreeUtil.findChildOfType(factory.createFile(name, text), PsiErrorElement.class);
            return error == null ? "ok" : error.getErrorDescription().replaceAll("\\s+", " ");
        } catch (AssertionError crash) {
            return "the parser fails an assertion of its own";
        }
    }
}
