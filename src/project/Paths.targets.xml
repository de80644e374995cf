<!-- Comes after the project's own text, so it overrules the folders that the project names. -->
<Project>
  <Import Project="$(_ILWeaveUserHook)" Condition="Exists('$(_ILWeaveUserHook)')" />
  <PropertyGroup>
    <_ILWeaveBuildId>$(_ILWeaveProjectId).$(TargetFramework)</_ILWeaveBuildId>
    <BaseIntermediateOutputPath>$(MSBuildThisFileDirectory)obj/$(_ILWeaveProjectId)/</BaseIntermediateOutputPath>
    <IntermediateOutputPath>$(MSBuildThisFileDirectory)obj/$(_ILWeaveBuildId)/</IntermediateOutputPath>
    <OutputPath>$(MSBuildThisFileDirectory)$(_ILWeaveSide)/$(_ILWeaveBuildId)/</OutputPath>
    <OutDir>$(OutputPath)</OutDir>
    <DocumentationFile Condition="'$(DocumentationFile)' != ''">$(IntermediateOutputPath)$(AssemblyName).xml</DocumentationFile>
  </PropertyGroup>
</Project>
